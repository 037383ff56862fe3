"""The relations that a search's beams agree on.

Labels are uncertain, above all the pair of types, and the likeliest whole output often has the
wrong one. F1 is served best by keeping each claim whose own probability passes a threshold.
"""

import collections
import dataclasses
from collections.abc import Iterable, Sequence

from ice_jax.tasks.schema import Slot
from ice_jax.tasks.template import Filling

Value = tuple[int, ...]
Claim = tuple[Slot, Value]


@dataclasses.dataclass
class _Candidate:
    """A relation, with the share of the beams that have it and that have each of its values."""

    types: frozenset[Claim]
    share: float = 0.0
    claims: dict[Claim, float] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(float)
    )


def elected(
    ballots: Sequence[tuple[Sequence[Filling], float]], slots: Sequence[Slot], least: float
) -> list[tuple[Filling, float]]:
    """Each relation with `least` of the vote, and its share. The ballots' shares sum to 1.

    If most of the vote is for some relation, the strongest is kept even where it falls short.
    """
    if sum(share for fillings, share in ballots if fillings) <= 0.5:
        return []
    candidates: list[_Candidate] = []
    for fillings, share in ballots:
        _count(fillings, share, candidates)
    least = min(least, max(candidate.share for candidate in candidates))
    return [(_filling(c, slots, least), min(c.share, 1.0)) for c in candidates if c.share >= least]


def _count(fillings: Iterable[Filling], share: float, candidates: list[_Candidate]) -> None:
    """A ballot's relations go to different candidates, since a text may repeat a pair of types."""
    relations = list(dict.fromkeys(map(_claims, fillings)))
    likenesses = [
        (sum(candidate.claims.get(claim, 0) for claim in claims) / candidate.share, number, at)
        for number, claims in enumerate(relations)
        for at, candidate in enumerate(candidates)
        if candidate.types == _types(claims)
    ]
    homes: dict[int, int] = {}
    for _, number, at in sorted(likenesses, key=lambda likeness: -likeness[0]):
        if number not in homes and at not in homes.values():
            homes[number] = at
    for number, claims in enumerate(relations):
        if number not in homes:
            candidates.append(_Candidate(_types(claims)))
        candidate = candidates[homes.get(number, -1)]
        candidate.share += share
        for claim in claims:
            candidate.claims[claim] += share


def _filling(candidate: _Candidate, slots: Sequence[Slot], least: float) -> Filling:
    """A value needs `least` too, or half of its relation's share. Rivals leave only the best."""
    filling: dict[Slot, list[Value]] = {slot: [] for slot in slots}
    half = candidate.share / 2
    for (slot, value), share in sorted(candidate.claims.items(), key=lambda item: -item[1]):
        rivalled = any(_nested(value, other) for other in filling[slot])
        if share > half or (share >= least and not rivalled):
            filling[slot].append(value)
    return filling


def _claims(filling: Filling) -> tuple[Claim, ...]:
    return tuple(dict.fromkeys((slot, tuple(v)) for slot, each in filling.items() for v in each))


def _types(claims: Iterable[Claim]) -> frozenset[Claim]:
    return frozenset(claim for claim in claims if claim[0].role is None)


def _nested(one: Value, other: Value) -> bool:
    short, long = sorted((one, other), key=len)
    return any(long[at : at + len(short)] == short for at in range(len(long)))
