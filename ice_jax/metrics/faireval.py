"""FairEval (Ortmann, 2022) on one row: an overlap is one near miss instead of two errors."""

import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ice_jax.metrics.counts import Counts
from ice_jax.metrics.tagging import Chunk

_LabelTest = Callable[[str, str], bool]


@dataclass(eq=False)
class _Candidate:
    label: str
    length: int
    unused_words: set[int]


@dataclass
class _Side:
    unmatched: list[_Candidate]
    matched: list[_Candidate] = field(default_factory=list)

    def settle(self, candidate: _Candidate) -> None:
        if candidate in self.unmatched:
            self.unmatched.remove(candidate)
            self.matched.append(candidate)


def fair_counts(gold: Collection[Chunk], predicted: Collection[Chunk]) -> Counts:
    """Compares two rows. Within a row, chunks do not overlap."""
    exact = len(set(gold) & set(predicted))
    same_extent = set(map(_extent, gold)) & set(map(_extent, predicted))
    gold_side, predicted_side = _side(gold, same_extent), _side(predicted, same_extent)
    near_misses = len(same_extent) - exact
    for labels_fit in (operator.eq, operator.ne):
        near_misses += _match(gold_side, predicted_side, predicted_side.unmatched, labels_fit)
        near_misses += _match(gold_side, predicted_side, predicted_side.matched, labels_fit)
        near_misses += _match(predicted_side, gold_side, gold_side.matched, labels_fit)
    return Counts(exact, len(predicted_side.unmatched), len(gold_side.unmatched), near_misses)


def _extent(chunk: Chunk) -> range:
    return range(chunk.first, chunk.last + 1)


def _side(chunks: Collection[Chunk], excluded: set[range]) -> _Side:
    ordered = sorted(chunks, key=lambda chunk: (chunk.last - chunk.first, chunk.first))
    return _Side(
        [
            _Candidate(chunk.label, len(words), set(words))
            for chunk in ordered
            if (words := _extent(chunk)) not in excluded
        ]
    )


def _match(side: _Side, other: _Side, partners: list[_Candidate], labels_fit: _LabelTest) -> int:
    """Gives each unmatched chunk of `side` one of `other`'s `partners`, and counts the matches."""
    matches = 0
    for candidate in list(side.unmatched):
        if partner := _closest(candidate, partners, labels_fit):
            shared = candidate.unused_words & partner.unused_words
            candidate.unused_words -= shared
            partner.unused_words -= shared
            side.settle(candidate)
            other.settle(partner)
            matches += 1
    return matches


def _closest(
    candidate: _Candidate, partners: list[_Candidate], labels_fit: _LabelTest
) -> _Candidate | None:
    words = candidate.unused_words

    def distance(partner: _Candidate) -> tuple[int, int, int]:
        return -len(partner.unused_words & words), len(partner.unused_words - words), partner.length

    overlapping = [
        partner
        for partner in partners
        if labels_fit(candidate.label, partner.label) and partner.unused_words & words
    ]
    return min(overlapping, key=distance, default=None)
