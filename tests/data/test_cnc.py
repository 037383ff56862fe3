import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ice_jax.data.cnc import to_document
from ice_jax.data.inputs import read_documents
from ice_jax.records import Document, Event, Relation, Span


def row(text, *tagged):
    return {"index": "s1", "text": text, "causal_text_w_pairs": repr(list(tagged))}


def test_tags_may_nest_split_a_word_and_number_signals_out_of_order():
    text = "If it rains then we re-plan"
    tagged = "<ARG0><SIG1>If</SIG1> it rains</ARG0> <SIG0>then</SIG0> <ARG1>we re</ARG1>-plan"
    relation = Relation(
        Event(span=Span("If it rains", 0, 11)),
        Event(span=Span("we re", 17, 22)),
        (Span("If", 0, 2), Span("then", 12, 16)),
    )
    assert to_document(row(text, tagged), fully_labelled=True) == Document(text, (relation,), "s1")


def test_a_row_without_spans_is_a_negative_only_in_a_fully_labelled_file():
    assert to_document(row("Calm ."), fully_labelled=True).relations == ()
    assert to_document(row("Calm ."), fully_labelled=False).relations is None


def test_the_list_of_relations_is_never_run_as_code():
    with pytest.raises(ValueError, match="malformed"):
        to_document(row("x") | {"causal_text_w_pairs": "list()"}, fully_labelled=True)


PIECE = st.text("a <>'\\é", min_size=1, max_size=4)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(PIECE, PIECE, PIECE, PIECE)
def test_offsets_ignore_the_tags(before, effect, between, cause):
    text = before + effect + between + cause
    tagged = f"{before}<ARG1>{effect}</ARG1>{between}<ARG0>{cause}</ARG0>"
    assert to_document(row(text, tagged), fully_labelled=False).relations == (
        Relation(
            Event(span=Span(cause, len(text) - len(cause), len(text))),
            Event(span=Span(effect, len(before), len(before + effect))),
            signal=(),
        ),
    )


@pytest.mark.parametrize(
    ("source", "causal", "negative", "unlabelled", "relations"),
    [
        ("cnc-v1:train", 160, 0, 2765, 183),
        ("cnc-v1:dev", 15, 0, 308, 18),
        ("cnc-v1:test", 0, 0, 311, 0),
        ("cnc-v2:train", 1624, 1451, 0, 2257),
        ("cnc-v2:dev", 185, 155, 0, 249),
        ("cnc-v2:test", 0, 0, 352, 0),
    ],
)
def test_a_published_split_has_its_published_size(source, causal, negative, unlabelled, relations):
    root, corpus = os.environ.get("ICE_JAX_DATA"), source.partition(":")[0]
    if not root or not Path(root, corpus).is_dir():
        pytest.skip(f"needs the corpus in $ICE_JAX_DATA/{corpus}")
    labels = [document.relations for document in read_documents(source)]
    assert sum(map(bool, labels)) == causal
    assert (labels.count(()), labels.count(None)) == (negative, unlabelled)
    assert sum(len(label) for label in labels if label) == relations
