import pytest

from ice_jax.metrics import span_breakdown
from ice_jax.records import Document, Event, Relation, Span

TEXT = "a b c d e f g h i j"


def relation(cause, effect, *signal):
    pieces = tuple(Span.find(TEXT, piece) for piece in signal)
    return Relation(Event(span=Span.find(TEXT, cause)), Event(span=Span.find(TEXT, effect)), pieces)


def breakdown(*pairs):
    gold, predicted = ([Document(TEXT, tuple(pair[side])) for pair in pairs] for side in (0, 1))
    return {
        name: pytest.approx((row["precision"] / 100, row["recall"] / 100, row["f1"] / 100))
        for name, row in span_breakdown(gold, predicted).items()
    }


A = relation("a b", "d e", "c")
B = relation("f g", "i j")


def test_each_label_and_each_number_of_gold_relations_has_a_row():
    assert breakdown(
        ([A, B], [B]),
        ([A], [relation("a b c", "d e", "c")]),
        ([A], [relation("a b", "d e")]),
        ([], [A]),
    ) == {
        "cause": (3 / 4, 1 / 2, 7 / 12),
        "effect": (1, 3 / 4, 5 / 6),
        "signal": (2 / 3, 1 / 3, 4 / 9),
        "relations_1": (5 / 6, 2 / 3, 13 / 18),
        "relations_2": (4 / 5, 2 / 5, 8 / 15),
    }


def test_a_label_does_not_get_a_matching_of_its_own():
    other = relation("f g", "i j", "h")
    swapped_causes = [relation("f g", "d e", "c"), relation("a b", "i j", "h")]
    rows = breakdown(([A, other], swapped_causes))
    assert (rows["cause"], rows["effect"]) == ((0, 0, 0), (1, 1, 1))
    assert list(rows) == ["cause", "effect", "signal", "relations_2"]
