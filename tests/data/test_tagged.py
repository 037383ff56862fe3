import json
import random
import re
from itertools import combinations

import pytest

from ice_jax.data.tagged import format_relation, parse_relation, write_submission
from ice_jax.errors import UserError
from ice_jax.records import Document, Event, Relation, Span


def relation(text, cause, effect, *signal):
    cause, effect, *signal = (Span.find(text, piece) for piece in (cause, effect, *signal))
    return Relation(Event(span=cause), Event(span=effect), tuple(signal))


def test_tags_may_nest_split_a_word_and_number_signals_out_of_order():
    text = "If it rains then we re-plan"
    tagged = "<ARG0><SIG1>If</SIG1> it rains</ARG0> <SIG0>then</SIG0> <ARG1>we re</ARG1>-plan"
    assert parse_relation(tagged, text) == relation(text, "If it rains", "we re", "If", "then")


@pytest.mark.parametrize(
    ("tagged", "message"),
    [
        ("<ARG0>a</ARG0> <ARG1>b", "<ARG1> is never closed"),
        ("<ARG0>a</ARG0> b</ARG1>", "</ARG1> has no <ARG1> before it"),
        ("<ARG0>a</ARG0> </ARG1>b<ARG1>", "</ARG1> has no <ARG1> before it"),
        ("<ARG0>a</ARG0> <ARG1></ARG1>b", "<ARG1> encloses nothing"),
        ("<ARG0>a</ARG0> <ARG0>b</ARG0>", "<ARG0> occurs twice"),
        ("<ARG0>a</ARG0> b", "the effect is missing"),
        ("a <ARG1>b</ARG1>", "the cause is missing"),
        ("<ARG0>a</ARG0> <ARG1>c</ARG1>", "at character 3: it has 'c' for 'b'"),
        ("<ARG0>a</ARG0> <arg1>b</arg1>", "it has '<arg1>b</arg1>' for 'b'"),
    ],
)
def test_broken_tags_are_explained(tagged, message):
    with pytest.raises(UserError, match=message):
        parse_relation(tagged, "a b")


def random_span(rng, text):
    return Span.at(text, *sorted(rng.sample(range(len(text) + 1), 2)))


def cross(first, second):
    return first.start < second.start < first.end < second.end


def is_nested(tagged):
    opened = []
    for closing, name in re.findall(r"<(/?)([A-Z]+\d+)>", tagged):
        if not closing:
            opened.append(name)
        elif opened.pop() != name:
            return False
    return True


def test_any_relation_survives_and_its_tags_nest_unless_its_spans_cross():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices("a <>/'\\\né🌧", k=rng.randint(1, 8)))
        spans = [random_span(rng, text) for _ in range(rng.randint(2, 5))]
        signal = tuple(sorted(spans[2:], key=lambda span: (span.start, span.end)))
        original = Relation(Event(span=spans[0]), Event(span=spans[1]), signal)
        tagged = format_relation(original, text)
        assert parse_relation(tagged, text) == original
        crossing = any(cross(a, b) or cross(b, a) for a, b in combinations(spans, 2))
        assert is_nested(tagged) != crossing, tagged


def test_a_submission_has_a_numbered_ascii_line_for_every_document(tmp_path):
    text, path = "café shut as rent rose", tmp_path / "submission.json"
    relations = relation(text, "as rent rose", "café shut", "as"), relation(text, "rent", "café")
    write_submission([Document("calm", (), "x"), Document(text, relations, "y")], path)
    tagged = [
        "<ARG1>café shut</ARG1> <ARG0><SIG0>as</SIG0> rent rose</ARG0>",
        "<ARG1>café</ARG1> shut as <ARG0>rent</ARG0> rose",
    ]
    assert list(map(json.loads, path.read_text("ascii").splitlines())) == [
        {"index": 0, "prediction": []},
        {"index": 1, "prediction": tagged},
    ]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (Document("a"), "record number 2: it is unlabelled"),
        (
            Document("a", (Relation(Event(span=Span("a", 0, 1)), Event("Flood")),), "n1"),
            "record 'n1': a relation's effect has no span",
        ),
        (Document("a b <SIG0>", (relation("a b", "a", "b"),)), "text itself contains <SIG0>"),
    ],
)
def test_what_tags_cannot_say_is_refused_and_leaves_no_file(tmp_path, document, message):
    with pytest.raises(UserError, match=message):
        write_submission([Document("calm", ()), document], tmp_path / "submission.json")
    assert not list(tmp_path.iterdir())
