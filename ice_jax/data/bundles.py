"""Training batches for a task in which one text gives several examples that belong together."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ice_jax.data.batching import Batch, Example, Shape, bucket, collate, round_up

Bundle = Callable[[np.random.Generator], list[Example]]

_SOURCE_WIDTH = 256
_MOST_IN_A_ROW = 16


class Bundles:
    """A batch is `batch_size` random bundles, each drawn afresh, in as few rows as hold them."""

    def __init__(self, bundles: Sequence[Bundle], batch_size: int, row_multiple: int = 1) -> None:
        self._bundles = bundles
        self._batch_size = batch_size
        # An even number of rows halves the number of shapes to compile.
        self._row_multiple = math.lcm(2, row_multiple)
        self.steps_per_epoch = math.ceil(len(bundles) / batch_size)

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]:
        order = random.permutation(len(self._bundles))
        for start in range(0, len(order), self._batch_size):
            chosen = order[start : start + self._batch_size]
            yield self._batch([example for i in chosen for example in self._bundles[i](random)])

    def _batch(self, examples: Sequence[Example]) -> Batch:
        sizes = np.array([(len(e.sources[0].ids), len(e.target), 1) for e in examples])
        source, target = max(_SOURCE_WIDTH, bucket(int(sizes[:, 0].max()))), int(sizes[:, 1].max())
        room = np.array([source, bucket(max(target, source // 4)), _MOST_IN_A_ROW])
        rows: list[list[Example]] = [[] for _ in examples]
        loads = np.zeros_like(sizes)
        for index in np.argsort(-(sizes / room).max(axis=1), kind="stable"):
            row = (loads + sizes[index] <= room).all(axis=1).argmax()
            loads[row] += sizes[index]
            rows[row].append(examples[index])
        rows = [row for row in rows if row]
        height = round_up(len(rows), self._row_multiple)
        return collate(rows, Shape(height, _MOST_IN_A_ROW, 1, int(room[1]), (source,), (1,)))
