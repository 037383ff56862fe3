"""Finds the stretch of a text that freely generated tokens stand for."""

from collections import Counter
from collections.abc import Iterator, Sequence


def best_f1_match(generated: Sequence[int], text: Sequence[int]) -> slice | None:
    """The run of `text` with the highest bag-of-tokens F1, or None if no token is shared.

    Ties go to an exact copy of `generated`, then to the shortest run, then to the leftmost.

    The search is pruned after Fajcik et al. (2021, appendix C.1). A run of L tokens that shares s
    with the n generated ones has F1 = 2s / (n + L), and s is at most m, the number that the whole
    text shares. So 2m / (n + L) caps its F1, and the cap falls as L grows: once F1 = f is found,
    no run of 2m / f - n tokens or more can beat it.
    """
    wanted = Counter(generated)
    most = (wanted & Counter(text)).total()
    if not most:
        return None
    if (copy := _first_copy(list(generated), list(text))) is not None:
        return copy
    # Half the best F1, as a fraction of integers so that ties are exact.
    best, best_shared, best_total = None, 0, 1
    for length in range(1, len(text) + 1):
        total = len(generated) + length
        if most * best_total <= best_shared * total:
            break
        for start, shared in enumerate(_shared_counts(wanted, text, length)):
            if shared * best_total > best_shared * total:
                best, best_shared, best_total = slice(start, start + length), shared, total
    return best


def _first_copy(generated: list[int], text: list[int]) -> slice | None:
    runs = (slice(start, start + len(generated)) for start in range(len(text)))
    return next((run for run in runs if text[run] == generated), None)


def _shared_counts(wanted: Counter[int], text: Sequence[int], length: int) -> Iterator[int]:
    """How many tokens each run of `length` shares with `wanted`, from left to right."""
    missing = wanted.copy()
    shared = 0
    for end, entering in enumerate(text, start=1):
        shared += missing[entering] > 0
        missing[entering] -= 1
        if end >= length:
            yield shared
            leaving = text[end - length]
            missing[leaving] += 1
            shared -= missing[leaving] > 0
