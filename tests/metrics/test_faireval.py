import pytest

from ice_jax.metrics.counts import Counts
from ice_jax.metrics.faireval import fair_counts
from ice_jax.metrics.tagging import Chunk


def chunks(notation):
    """`c13` is the label c on words 1 to 3."""
    return [Chunk(label, int(first), int(last)) for label, first, last in notation.split()]


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        ("c01 e34", "c01 e34", Counts(true_positives=2)),
        ("c01", "e01", Counts(near_misses=1)),
        ("c02", "c13", Counts(near_misses=1)),
        ("c02", "e13", Counts(near_misses=1)),
        ("c01", "c23", Counts(false_positives=1, false_negatives=1)),
        ("c05", "c01 c23 c77", Counts(false_positives=1, near_misses=2)),
        ("c01 c23", "c05", Counts(near_misses=2)),
        ("c02 e46", "c06", Counts(near_misses=2)),
        # Equal labels pair up first, which leaves the overlap of c03 and e36 uncounted.
        ("c03 e58", "c01 e36", Counts(near_misses=2)),
        # The short gold chunk goes first and takes c24, so the long one takes c00.
        ("c03 c45", "c00 c24", Counts(near_misses=2)),
        # c03 shares most with c24, so c00 and c49 are each one more near miss.
        ("c03 c49", "c00 c24", Counts(near_misses=3)),
        # c13 shares one word with each, and takes c01 for its fewer extra words.
        ("c13 c59", "c01 c36", Counts(near_misses=2)),
    ],
)
def test_worked_rows(gold, predicted, expected):
    assert fair_counts(chunks(gold), chunks(predicted)) == expected


def test_a_near_miss_is_half_of_each_error():
    assert Counts(2, 1, 5, near_misses=2).percentages() == pytest.approx(
        {"precision": 50, "recall": 25, "f1": 100 / 3}
    )
