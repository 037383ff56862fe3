"""One device's share of a call: which examples are encoded together, and when each is decoded."""

import bisect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ice_jax.data.batching import Example, bucket, collate
from ice_jax.decoding.constraints import UNDECIDED
from ice_jax.decoding.programs import Encoded, Pool, PoolShape, Programs, Report, unpacked_shape
from ice_jax.decoding.search import Generated
from ice_jax.decoding.sizing import Sizing
from ice_jax.models.network import Parameters

# Narrower rows could not be filled well, and attention costs more in wider ones.
_PACKED_WIDTH = 256
_IDLE = -1


class _Group(NamedTuple):
    """Examples that enter the pool together, and where each starts in the encoder's output."""

    encoded: Encoded
    members: Sequence[tuple[int, int]]


class Schedule:
    """Longest first, examples take over the rows of those that finish. `target` is the script."""

    def __init__(
        self,
        programs: Programs,
        sizing: Sizing,
        parameters: Parameters,
        examples: Sequence[Example],
        stop: float | None,
    ) -> None:
        self._programs, self._sizing, self._parameters = programs, sizing, parameters
        self._examples, self._stop = examples, stop
        self._lengths = [len(example.sources[0].ids) for example in examples]
        self._load = sizing.load(self._lengths)
        self._rows = self._load.rows
        self._pool: Pool | None = None
        self._shape = PoolShape(0, 0, 0)
        self._tenants = np.full(0, _IDLE)  # The example in each row.
        self._reach = 0

    def results(self) -> list[Generated]:
        results: dict[int, Generated] = {}
        for group in self._groups():
            while self._busy() > (room := self._rows - len(group.members)):
                results |= self._search(room)
            self._admit(group)
        # The last long outputs move to a smaller pool, where a step costs less.
        while busy := self._busy():
            few = self._load.last_rows
            self._rows = few if busy <= few else self._rows
            results |= self._search(few if busy > few else 0)
        return [results[index] for index in range(len(self._examples))]

    def _groups(self) -> Iterator[_Group]:
        for rows, height, width in _packed(self._lengths, self._load.encoded):
            shape = unpacked_shape(height, width)._replace(examples=max(map(len, rows)))
            (source,) = collate([self._bare(row) for row in rows], shape).sources
            encoded = self._programs.encode(self._parameters, source.ids, source.layout)
            members: list[tuple[int, int]] = []
            for number, row in enumerate(rows):
                starts = np.cumsum([number * width, *(self._lengths[index] for index in row)])
                members += zip(row, starts, strict=False)
            for first in range(0, len(members), self._load.admitted):
                yield _Group(encoded, members[first : first + self._load.admitted])

    def _admit(self, group: _Group) -> None:
        indices, count = [index for index, _ in group.members], len(group.members)
        pool = self._fitting(indices)
        places = np.full(self._load.admitted, self._rows, np.int32)
        places[:count] = np.flatnonzero(self._tenants == _IDLE)[:count]
        self._tenants[places[:count]] = indices
        offsets = np.zeros(self._load.admitted, np.int32)
        script = np.full((self._load.admitted, self._sizing.max_steps), UNDECIDED, np.int32)
        for number, (index, offset) in enumerate(group.members):
            target = self._examples[index].target
            offsets[number], script[number, : len(target)] = offset, target
        shape = unpacked_shape(self._load.admitted, self._shape.source)
        batch = collate([[example] for example in self._bare(indices)], shape)
        arguments = places, group.encoded, batch, offsets, script
        self._pool = pool._replace(
            rows=self._programs.admit(self._parameters, pool.rows, *arguments)
        )

    def _search(self, enough: int) -> dict[int, Generated]:
        """Go on until only `enough` rows are busy; return what has finished, by example."""
        pool, tokens = self._fitting([]), self._sizing.tokens(self._rows)
        self._pool, on_device = self._programs.search(
            self._parameters, pool, self._stop, np.int32(enough), tokens=tokens
        )
        report: Report = jax.device_get(on_device)
        self._reach, finished = int(report.reach.max()), {}
        for row in np.flatnonzero(~report.busy & (self._tenants != _IDLE)):
            finished[self._tenants[row]] = self._output(report, int(row))
            self._tenants[row] = _IDLE
        return finished

    def _output(self, report: Report, row: int) -> Generated:
        def written(x: Any, beam: Any) -> Any:
            return x[row, beam, : report.length[row, beam]].copy()

        shares, best = report.shares[row], report.shares[row].argmax()
        voters = np.argsort(-shares)[: np.count_nonzero(shares)] if self._stop is None else ()
        ballots = tuple((written(report.ids, beam), float(shares[beam])) for beam in voters)
        return Generated(written(report.ids, best), written(report.log_probs, best), ballots)

    def _fitting(self, entering: Sequence[int]) -> Pool:
        """The pool, first reshaped if its examples and these need another shape."""
        kept = np.flatnonzero(self._tenants != _IDLE)
        longest = max(self._lengths[index] for index in (*self._tenants[kept], *entering))
        sizes = self._sizing.source(longest), self._sizing.steps(self._reach)
        # Shrinking costs a copy and a compilation: it pays on a CPU, while more work is to come.
        if not (self._sizing.on_cpu and entering):
            sizes = max(sizes[0], self._shape.source), max(sizes[1], self._shape.steps)
        shape = PoolShape(self._rows, *sizes)
        if self._pool is None or shape != self._shape:
            spare = (0, self._rows - len(kept))
            self._tenants = np.pad(self._tenants[kept], spare, constant_values=_IDLE)
            kept = np.pad(kept, spare, constant_values=self._shape.rows).astype(np.int32)
            self._pool = self._programs.reshape(self._parameters, self._pool, kept, shape=shape)
            self._shape = shape
        return self._pool

    def _busy(self) -> int:
        return int((self._tenants != _IDLE).sum())

    def _bare(self, indices: Sequence[int]) -> list[Example]:
        return [self._examples[index]._replace(target=()) for index in indices]


def _packed(lengths: Sequence[int], tokens: int) -> Iterator[tuple[list[list[int]], int, int]]:
    """Batches of about `tokens`, with their height and width. A row takes the longest that fit."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        width = max(bucket(lengths[waiting[-1]]), min(tokens, _PACKED_WIDTH))
        rows: list[list[int]] = [[] for _ in range(max(1, tokens // width))]
        for row in rows:
            room = width
            while fitting := bisect.bisect_right(waiting, room, key=lengths.__getitem__):
                row.append(waiting.pop(fitting - 1))
                room -= lengths[row[-1]]
        yield rows, len(rows), width
