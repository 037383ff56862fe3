"""Tallies of right and wrong answers, and the ratios drawn from them."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Counts:
    """A near miss is half a false positive and half a false negative. Only FairEval has them."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    near_misses: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.true_positives + other.true_positives,
            self.false_positives + other.false_positives,
            self.false_negatives + other.false_negatives,
            self.near_misses + other.near_misses,
        )

    @property
    def f1_terms(self) -> tuple[int, int]:
        """The numerator and denominator of F1. Unlike F1 itself, each adds up across tallies."""
        errors = self.false_positives + self.false_negatives + self.near_misses
        return 2 * self.true_positives, 2 * self.true_positives + errors

    def percentages(self) -> dict[str, float]:
        found = self.true_positives + self.near_misses / 2
        return {
            "precision": ratio(100 * self.true_positives, found + self.false_positives),
            "recall": ratio(100 * self.true_positives, found + self.false_negatives),
            "f1": 100 * ratio(*self.f1_terms),
        }


def total(tallies: Iterable[Counts]) -> Counts:
    return sum(tallies, Counts())


def compare_multisets(gold: Iterable[Hashable], predicted: Iterable[Hashable]) -> Counts:
    """Each gold item can make one equal predicted item right."""
    wanted, given = Counter(gold), Counter(predicted)
    shared = (wanted & given).total()
    return Counts(shared, given.total() - shared, wanted.total() - shared)


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0
