"""How much prediction does at once. Each distinct size is compiled, so there are few."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from ice_jax.data.batching import bucket, round_up


class _Capacity(NamedTuple):
    sequences: int  # In the pool: rows times beams.
    admitted: int
    encoded: int


# For a few examples, then for many. A CPU is at full speed from some 64 tokens a product.
_CPU = _Capacity(8, 2, 256), _Capacity(48, 4, 1024)
_ACCELERATOR = _Capacity(32, 32, 2048), _Capacity(256, 64, 16384)
# The larger capacity is for calls that would fill the smaller pool more than this many times.
_REFILLS = 4
# The most keys and values in a pool: 2 GB on a CPU, and 4 GB in bfloat16 elsewhere.
_CPU_NUMBERS, _ACCELERATOR_NUMBERS = 1 << 29, 1 << 31
_SHORT, _LONG = 64, 128


class Load(NamedTuple):
    rows: int  # Of the pool.
    last_rows: int  # Of the pool, once no more than this many examples are left.
    admitted: int  # Examples that enter it together.
    encoded: int  # Tokens that the encoder reads together.


@dataclasses.dataclass(frozen=True)
class Sizing:
    on_cpu: bool
    kept_per_token: int
    max_steps: int
    beams: int
    run: int

    def load(self, lengths: Sequence[int]) -> Load:
        """For examples with sources of these lengths."""
        if len(lengths) == 1:
            return Load(1, 1, 1, 0)
        few, many = _CPU if self.on_cpu else _ACCELERATOR
        chosen = many if len(lengths) * self.beams > _REFILLS * few.sequences else few
        row = self.kept_per_token * (self.source(max(lengths)) + self.steps(0))
        fitting = (_CPU_NUMBERS if self.on_cpu else _ACCELERATOR_NUMBERS) // row
        rows = max(1, min(chosen.sequences // self.beams, fitting))
        last_rows = min(rows, max(1, few.sequences // self.beams)) if self.on_cpu else rows
        admitted = max(1, rows * chosen.admitted // chosen.sequences)
        return Load(rows, last_rows, admitted, chosen.encoded)

    def source(self, longest: int) -> int:
        return _SHORT if longest <= _SHORT else round_up(bucket(longest), _LONG)

    def steps(self, reach: int) -> int:
        """The past is read whole at every step, so it is short until an output outgrows it."""
        usual = min(max(_SHORT, self.max_steps // 2), _LONG, self.max_steps)
        # Beams share their beginnings, and many end early.
        usual *= max(1, self.beams // 2)
        if reach <= usual:
            return usual
        return self.max_steps << (math.ceil(reach / self.max_steps) - 1).bit_length()

    def tokens(self, rows: int) -> int:
        """The most that a step feeds. A CPU pays for each, and runs average under two thirds."""
        most = rows * self.beams * self.run
        crowded = (
            self.on_cpu and self.run > 1 and rows > 1 and rows * self.beams > _CPU[0].sequences
        )
        return most * 5 // 9 if crowded else most
