"""Training batches: several examples to a row, in at most two shapes for a whole run."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from ice_jax.data.batching import Batch, Example, Row, Shape, collate

# An example this many times the mean size would widen every row, so such ones get their own shape.
_OUTSIZED = 2.5
# Rows are balanced within pools of this many batches, which keeps the work linear.
_POOL_BATCHES = 64
_ALIGNMENT = 8


class Packing:
    """The examples dealt into rows once; every epoch then deals the rows into new batches.

    An epoch has as many steps as unpacked batches of `batch_size` would give, so that is the
    mean number of examples in a batch. Empty rows pad a batch to a multiple of `row_multiple`.
    """

    def __init__(self, examples: Sequence[Example], batch_size: int, row_multiple: int = 1) -> None:
        sizes = np.array([_sizes(example) for example in examples])
        self._classes: list[tuple[list[Row], int, Shape]] = []
        for members in _size_classes(sizes, batch_size):
            lengths = sizes[members, 0]
            rows_per_batch = max(1, int(batch_size * lengths.mean() / lengths.max()))
            rows: list[Row] = []
            for pool in np.array_split(members, _pool_edges(len(members), batch_size)):
                count = math.ceil(len(pool) / batch_size) * rows_per_batch
                rows += [[examples[i] for i in pool[row]] for row in _balanced(sizes[pool], count)]
            shape = enclosing_shape(rows, _round_up(rows_per_batch, row_multiple))
            self._classes.append((rows, rows_per_batch, shape))
        self.steps_per_epoch = math.ceil(len(examples) / batch_size)

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        plans = []
        for rows, rows_per_batch, shape in self._classes:
            # Dealt like cards with the empty rows last, so that no batch is all padding.
            order = sorted(random.permutation(len(rows)), key=lambda index: not rows[index])
            batches = len(rows) // rows_per_batch
            plans += [([rows[i] for i in order[first::batches]], shape) for first in range(batches)]
        return (collate(*plans[index]) for index in random.permutation(len(plans)))


def enclosing_shape(rows: Sequence[Row], height: int) -> Shape:
    """The smallest aligned shape that holds any `height` of these rows."""
    totals = [np.sum([_extents(example) for example in row], axis=0) for row in rows if row]
    text, target, *rest = (_round_up(max(1, int(n)), _ALIGNMENT) for n in np.max(totals, axis=0))
    return Shape(height, max(map(len, rows)), text, target, tuple(rest[::2]), tuple(rest[1::2]))


def _extents(example: Example) -> list[int]:
    sources = [len(part) for source in example.sources for part in (source.ids, source.groups)]
    return [len(example.text), len(example.target), *sources]


def _sizes(example: Example) -> list[int]:
    return [*(len(source.ids) for source in example.sources), len(example.target)]


def _size_classes(sizes: Int[np.ndarray, "examples sizes"], batch_size: int) -> list[np.ndarray]:
    """Indices of the outsized examples, made up to whole batches, and of the rest; shuffled."""
    excess = (sizes / sizes.mean(axis=0)).max(axis=1)
    outsized = _round_up(int((excess > _OUTSIZED).sum()), batch_size)
    classes = np.split(np.argsort(-excess, kind="stable"), [outsized])
    return [np.random.default_rng(0).permutation(members) for members in classes if len(members)]


def _pool_edges(examples: int, batch_size: int) -> list[int]:
    """Cuts at whole batches, with the remainder joined to the last pool."""
    pool = _POOL_BATCHES * batch_size
    return list(range(pool, examples - pool + 1, pool))


def _balanced(sizes: Int[np.ndarray, "examples sizes"], count: int) -> list[list[int]]:
    """Deal examples, largest first, each to the row that it overfills least in any respect."""
    shares = sizes / np.maximum(sizes.sum(axis=0) / count, sizes.max(axis=0))
    loads = np.zeros((count, sizes.shape[1]))
    rows: list[list[int]] = [[] for _ in range(count)]
    for index in np.argsort(-shares.max(axis=1), kind="stable"):
        row = (loads + shares[index]).max(axis=1).argmin()
        loads[row] += shares[index]
        rows[row].append(int(index))
    return rows


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
