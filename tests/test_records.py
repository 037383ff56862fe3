import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ice_jax.errors import UserError
from ice_jax.records import Document, Event, Relation, Span

TEXT = "Frost hit Peru, so Peru's tea rose."
quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def record_with(**relation):
    return {"id": 7, "text": TEXT, "relations": [{"cause": {}, "effect": {}} | relation]}


def test_a_full_record_is_parsed_and_written_back():
    record = {
        "id": "a",
        "text": TEXT,
        "relations": [
            {
                "cause": {"type": "Cold", "span": {"text": "Frost", "start": 0, "end": 5}},
                "effect": {"arguments": {"region": [{"text": "Peru", "start": 19, "end": 23}]}},
                "signal": [{"text": "so", "start": 16, "end": 18}],
                "score": 0.0,
            }
        ],
        "meta": {"source": "wire"},
    }
    relation = Relation(
        Event("Cold", Span("Frost", 0, 5)),
        Event(arguments={"region": (Span("Peru", 19, 23),)}),
        (Span("so", 16, 18),),
        0.0,
    )
    document = Document.from_dict(record)
    assert document == Document(TEXT, (relation,), "a", {"source": "wire"})
    assert document.to_dict() == record


def test_bare_strings_take_their_first_occurrence_and_keep_order_and_duplicates():
    cause = {"arguments": {"thing": ["tea", "Peru", "tea"], "region": []}}
    (relation,) = Document.from_dict(record_with(cause=cause)).relations
    tea = Span("tea", 26, 29)
    assert relation.cause.arguments == {"thing": (tea, Span("Peru", 10, 14), tea)}


def test_offsets_count_code_points():
    record = {"text": "🌧é雨", "relations": [{"cause": {"span": "雨"}, "effect": {}}]}
    assert Document.from_dict(record).relations[0].cause.span == Span("雨", 2, 3)


def test_no_relations_differs_from_unlabelled():
    assert Document.from_dict({"text": "x", "relations": []}).relations == ()
    assert Document.from_dict({"text": "x"}).relations is None
    assert Document("x", ()).to_dict() == {"text": "x", "relations": []}
    assert Document("x").to_dict() == {"text": "x"}


def test_null_stands_for_an_absent_field():
    cause = {"type": None, "span": None, "arguments": None}
    document = Document.from_dict(record_with(cause=cause, signal=None, score=None))
    assert document.relations == (Relation(Event(), Event()),)


def test_numeric_ids_become_strings():
    assert Document.from_dict({"id": 0, "text": "x"}).id == "0"


def test_other_keys_join_meta():
    record = {"text": "x", "year": 2020, "meta": {"source": None}}
    assert Document.from_dict(record).meta == {"source": None, "year": 2020}
    assert record["meta"] == {"source": None}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ([], "a record must be an object, not a list"),
        ({"body": "x"}, "has no 'text'"),
        ({"text": 3}, "text must be a string, not an integer"),
        ({"text": "x", "id": True}, "id must be a string or a number"),
        ({"text": "x", "relations": {}}, "relations must be a list"),
        ({"text": "x", "relations": [{"cause": {}}]}, "relations[0] has no 'effect'"),
        ({"text": "x", "meta": "y"}, "meta must be an object"),
        ({"text": "x", "a": 1, "meta": {"a": 2}}, "'a' has one value in the record and another"),
    ],
)
def test_a_malformed_record_is_refused(record, message):
    with pytest.raises(UserError) as error:
        Document.from_dict(record)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("relation", "message"),
    [
        ({"signals": []}, " has the unknown key 'signals'"),
        ({"cause": "Frost"}, ".cause must be an object, not a string"),
        ({"cause": {"kind": "Cold"}}, ".cause has the unknown key 'kind'"),
        ({"cause": {"type": 1}}, ".cause.type must be a string"),
        ({"cause": {"type": ""}}, ".cause.type is empty"),
        ({"cause": {"span": "Snow"}}, ".cause.span: 'Snow' is not in the text"),
        ({"cause": {"span": ""}}, ".cause.span is an empty span"),
        ({"cause": {"span": [0, 5]}}, ".cause.span must be a string or an object"),
        ({"effect": {"arguments": {"region": "Peru"}}}, ".effect.arguments.region must be a list"),
        (
            {"signal": [{"text": "so", "start": 0, "end": 2}]},
            ".signal[0]: offsets 0 to 2 hold 'Fr'",
        ),
        (
            {"signal": [{"text": "e", "start": -2, "end": -1}]},
            ".signal[0]: offsets -2 to -1 mark no",
        ),
        (
            {"signal": [{"text": ".", "start": 34, "end": 99}]},
            ".signal[0]: offsets 34 to 99 mark no",
        ),
        ({"signal": [{"text": "F", "start": False, "end": 1}]}, ".signal[0].start must be an int"),
        ({"signal": [{"text": "F", "start": 0}]}, ".signal[0] has no 'end'"),
        ({"score": 1.5}, ".score must be a number from 0 to 1"),
        ({"score": float("nan")}, ".score must be a number from 0 to 1"),
        ({"score": "0.5"}, ".score must be a number from 0 to 1"),
    ],
)
def test_a_malformed_relation_names_its_record_and_field(relation, message):
    with pytest.raises(UserError) as error:
        Document.from_dict(record_with(**relation))
    assert str(error.value).startswith(f"record '7': relations[0]{message}")


@st.composite
def documents(draw):
    text = draw(st.text(min_size=1, max_size=12))
    offsets = st.sets(st.integers(0, len(text)), min_size=2, max_size=2)
    span = offsets.map(lambda pair: Span.at(text, *sorted(pair)))
    spans = st.lists(span, max_size=2).map(tuple)
    name = st.sampled_from(["a", "地区"])
    event = st.builds(Event, st.none() | name, st.none() | span, st.dictionaries(name, spans))
    relation = st.builds(Relation, event, event, st.none() | spans, st.none() | st.floats(0, 1))
    relations = draw(st.none() | st.lists(relation, max_size=2).map(tuple))
    return Document(text, relations, draw(st.none() | name))


@quick
@given(documents())
def test_any_document_survives_json(document):
    parsed = Document.from_dict(json.loads(json.dumps(document.to_dict())))
    assert parsed == document
    assert hash(parsed) == hash(document)


@quick
@given(st.text("ab🌧", max_size=6), st.text("ab🌧", min_size=1, max_size=2))
def test_find_gives_the_earliest_offsets_that_hold_the_piece(before, piece):
    text = before + piece
    span = Span.find(text, piece)
    assert text[span.start : span.end] == span.text == piece
    assert piece not in text[: span.end - 1]


FIELDS = st.sampled_from(["type", "span", "arguments", "text", "start", "end"])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.sampled_from(["", "Frost"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@quick
@given(JSON_VALUES)
def test_any_json_value_is_parsed_or_refused_without_another_exception(value):
    for relation in (
        {"cause": value},
        {"cause": {"span": value}},
        {"cause": {"arguments": value}},
        {"signal": value},
        {"score": value},
    ):
        try:
            document = Document.from_dict(record_with(**relation))
        except UserError as error:
            assert str(error).startswith("record '7': relations[0]")
        else:
            assert Document.from_dict(document.to_dict()) == document
