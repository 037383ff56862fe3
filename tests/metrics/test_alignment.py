import pytest

from ice_jax.errors import UserError
from ice_jax.metrics.alignment import Aligned, align
from ice_jax.records import Document, Event, Relation

FOUND = (Relation(Event("a"), Event("b")),)


def test_ids_match_in_any_order_and_surplus_predictions_are_ignored():
    gold = [Document("x", FOUND, "1"), Document("y", (), "2"), Document("unlabelled", None, "3")]
    predicted = [Document("z", (), "9"), Document("y", FOUND, "2"), Document("x", (), "1")]
    assert align(gold, predicted) == [Aligned("x", FOUND, ()), Aligned("y", (), FOUND)]


def test_without_ids_unlabelled_gold_keeps_its_position():
    gold = [Document("x", None, "1"), Document("y", FOUND, "2")]
    assert align(gold, [Document("x", FOUND), Document("y", ())]) == [Aligned("y", FOUND, ())]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([Document("x", (), "1")], "gold record '2' has no prediction"),
        ([Document("x", ())], "gold record number 2 has no prediction"),
        ([Document("x", None, "1")], "gold record '1' has no prediction: write"),
        ([Document("X", (), "1")], "gold record '1' and its prediction have different texts"),
        ([Document("x", (), "1")] * 2, "2 predicted records share the id '1'"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(predicted, message):
    with pytest.raises(UserError, match=message):
        align([Document("x", (), "1"), Document("y", (), "2")], predicted)


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ([Document("x", (), "1")] * 2, "2 gold records share the id '1'"),
        ([Document("x")], "no gold document is labelled"),
    ],
)
def test_unusable_gold_is_refused(gold, message):
    with pytest.raises(UserError, match=message):
        align(gold, [Document("x", (), "1")])
