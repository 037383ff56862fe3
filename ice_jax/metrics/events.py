"""The scores of typed events and their arguments, after Cui et al. (2022)."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ice_jax.metrics.alignment import Aligned
from ice_jax.metrics.counts import Counts, compare_multisets, total
from ice_jax.records import Event, Relation


class _Unit(NamedTuple):
    """What is matched as a whole: a pair or one event. Arguments are keyed by side and role."""

    types: tuple[str | None, ...]
    arguments: dict[tuple[int, str], list[str]]


class _Match(NamedTuple):
    """A unit that found no partner is matched with `_NOTHING`."""

    gold: _Unit
    predicted: _Unit


_NOTHING = _Unit((), {})
_RoleScorer = Callable[[list[str], list[str]], Counts]


def event_scores(documents: Sequence[Aligned]) -> dict[str, dict[str, float]]:
    pairs = _match_all(documents, _pairs)
    events = _match_all(documents, _single_events)
    single = _match_all([document for document in documents if len(document.gold) == 1], _pairs)
    multiple = _match_all([document for document in documents if len(document.gold) > 1], _pairs)
    counts = {
        "ece": _count_arguments(pairs),
        "cet": total(map(_count_unit, pairs)),
        "eae": _count_arguments(events),
        "eae_published": _count_arguments(events, _compare_as_published),
        "ece_single": _count_arguments(single),
        "ece_multiple": _count_arguments(multiple),
    }
    return {name: tally.percentages() for name, tally in counts.items()}


def _pairs(relations: Sequence[Relation]) -> list[_Unit]:
    return [_unit(relation.cause, relation.effect) for relation in relations]


def _single_events(relations: Sequence[Relation]) -> list[_Unit]:
    return [_unit(event) for relation in relations for event in (relation.cause, relation.effect)]


def _unit(*events: Event) -> _Unit:
    arguments = {
        (side, role): [span.text for span in spans]
        for side, event in enumerate(events)
        for role, spans in event.arguments.items()
    }
    return _Unit(tuple(event.type for event in events), arguments)


def _match_all(
    documents: Sequence[Aligned], units: Callable[[Sequence[Relation]], list[_Unit]]
) -> list[_Match]:
    return [
        match
        for document in documents
        for match in _match_greedily(units(document.gold), units(document.predicted))
    ]


def _match_greedily(gold: list[_Unit], predicted: list[_Unit]) -> Iterator[_Match]:
    unmatched = list(gold)
    for unit in predicted:
        candidates = [_Match(other, unit) for other in unmatched if other.types == unit.types]
        # Fewest unequal roles is most equal roles, whatever the schema's roles are.
        match = min(candidates, key=_unequal_roles, default=_Match(_NOTHING, unit))
        if candidates:
            unmatched.remove(match.gold)
        yield match
    yield from (_Match(unit, _NOTHING) for unit in unmatched)


def _roles(match: _Match) -> Iterator[tuple[list[str], list[str]]]:
    gold, predicted = match.gold.arguments, match.predicted.arguments
    return ((gold.get(role, []), predicted.get(role, [])) for role in gold | predicted)


def _unequal_roles(match: _Match) -> int:
    return sum(gold != predicted for gold, predicted in _roles(match))


def _count_unit(match: _Match) -> Counts:
    if match.gold is _NOTHING:
        return Counts(false_positives=1)
    return Counts(false_negatives=1) if match.predicted is _NOTHING else Counts(true_positives=1)


def _count_arguments(matches: list[_Match], compare: _RoleScorer = compare_multisets) -> Counts:
    return total(compare(gold, predicted) for match in matches for gold, predicted in _roles(match))


def _compare_as_published(gold: list[str], predicted: list[str]) -> Counts:
    """Keeps the official miscount: what is still missing counts again after every prediction."""
    counts = compare_multisets(gold, predicted)
    missing = Counter(gold)
    recounted = 0
    for argument in predicted[:-1]:
        missing -= Counter([argument])
        recounted += missing.total()
    return counts + Counts(false_negatives=recounted)
