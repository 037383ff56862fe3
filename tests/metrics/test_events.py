import pytest

from ice_jax.metrics.alignment import Aligned
from ice_jax.metrics.events import event_scores
from ice_jax.records import Event, Relation, Span

TEXT = "abcdef"


def event(event_type, **roles):
    """Each letter of a role's string is one argument."""
    spans = {role: tuple(Span.find(TEXT, a) for a in letters) for role, letters in roles.items()}
    return Event(event_type, arguments=spans)


def pair(**cause_roles):
    return Relation(event("C", **cause_roles), event("E"))


def precision_and_recall(name, *documents):
    scores = event_scores([Aligned(TEXT, gold, predicted) for gold, predicted in documents])
    return pytest.approx((scores[name]["precision"] / 100, scores[name]["recall"] / 100))


def test_arguments_are_multisets_within_their_role():
    document = [pair(who="aab", where="c")], [pair(who="baaac")]
    assert precision_and_recall("ece", document) == (3 / 5, 3 / 4)
    assert precision_and_recall("cet", document) == (1, 1)


def test_arguments_are_compared_as_strings():
    elsewhere = Relation(Event("C", arguments={"who": (Span("a", 9, 10),)}), Event("E"))
    assert precision_and_recall("ece", ([pair(who="a")], [elsewhere])) == (1, 1)


def test_one_wrong_type_loses_the_pair_but_not_its_other_event():
    gold = Relation(event("C", who="ab"), event("E", who="c"))
    predicted = Relation(event("C", who="ab"), event("X", who="cd"))
    assert precision_and_recall("ece", ([gold], [predicted])) == (0, 0)
    assert precision_and_recall("cet", ([gold], [predicted])) == (0, 0)
    assert precision_and_recall("eae", ([gold], [predicted])) == (2 / 4, 2 / 3)


def test_single_events_match_across_sides():
    gold = Relation(event("C", who="a"), event("E", who="b"))
    assert precision_and_recall("eae", ([gold], [Relation(gold.effect, gold.cause)])) == (1, 1)


def test_the_candidate_with_most_equal_roles_wins_even_if_they_are_empty():
    gold = [pair(who="abc", where="d"), pair(who="a")]
    assert precision_and_recall("ece", (gold, [pair(who="ab")])) == (1 / 2, 1 / 5)


def test_roles_in_another_order_are_unequal_and_the_first_candidate_wins_the_tie():
    gold = [pair(who="c"), pair(who="ba")]
    assert precision_and_recall("ece", (gold, [pair(who="ab")])) == (0, 0)
    assert precision_and_recall("ece", (gold[::-1], [pair(who="ab")])) == (1, 2 / 3)


def test_an_earlier_prediction_uses_up_the_gold_pair():
    document = [pair(who="a")], [pair(who="b"), pair(who="a")]
    assert precision_and_recall("ece", document) == (0, 0)
    assert precision_and_recall("cet", document) == (1 / 2, 1)


def test_single_and_multiple_split_by_the_number_of_gold_pairs():
    documents = [
        ([], [pair(who="f")]),
        ([pair(who="a")], [pair(who="ab")]),
        ([pair(who="a"), pair(who="bc")], [pair(who="a")]),
    ]
    assert precision_and_recall("ece_single", *documents) == (1 / 2, 1)
    assert precision_and_recall("ece_multiple", *documents) == (1, 1 / 3)
    assert precision_and_recall("ece", *documents) == (2 / 4, 2 / 4)


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [("abc", (1, 4 / (4 + 2 + 1))), ("fa", (2 / 3, 2 / (2 + 3 + 2))), ("", (1, 1 / (1 + 3)))],
)
def test_the_published_miscount_recounts_missing_arguments(predicted, expected):
    document = [pair(who="abc", where="d")], [pair(who=predicted, where="d")]
    assert precision_and_recall("eae_published", document) == expected
