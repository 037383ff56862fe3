"""What step-by-step decoding keeps between steps, and where one step's tokens go in it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

# A row's beams write into one past, a column a token, so that none of it is ever copied. A beam's
# trail has, at each column, the position of that token in the beam plus 1, or 0 if it is another's.
Trails = Int[Array, "rows beams length"]


class Runs(NamedTuple):
    """One step's tokens: a short run for each sequence, which may be empty.

    Attention sees them as a padded grid, and every other layer as one list without the padding.
    """

    positions: Int[Array, "sequences run"]
    listed: Int[Array, "sequences run"]  # Where each cell of the grid is in the list.
    cells: Int[Array, " tokens"]  # The reverse; past the grid for the unused end of the list.
    columns: Int[Array, "sequences run"]  # Where each goes in its row's past.

    @classmethod
    def of(
        cls, starts: Int[Array, " sequences"], counts: Int[Array, " sequences"], run: int, size: int
    ) -> "Runs":
        """`counts` are at most `run` each, and at most `size` together."""
        offsets = jnp.arange(run)
        listed = (counts.cumsum() - counts)[:, None] + offsets
        used = jnp.where(offsets < counts[:, None], listed, size).ravel()
        cells = jnp.full(size, used.size).at[used].set(jnp.arange(used.size), mode="drop")
        positions = starts[:, None] + offsets
        return cls(positions, jnp.minimum(listed, size - 1), cells, positions)

    def after(self, trails: Trails, counts: Int[Array, "rows beams"]) -> tuple["Runs", Trails]:
        """These runs side by side behind their rows' trails, and the trails that include them."""
        firsts = columns_used(trails)[:, None] + counts.cumsum(axis=1) - counts
        offsets = jnp.arange(trails.shape[-1]) - firsts[..., None]
        starts = self.positions[:, 0].reshape(counts.shape)
        new = (offsets >= 0) & (offsets < counts[..., None])
        columns = firsts.reshape(-1, 1) + jnp.arange(self.positions.shape[1])
        return self._replace(columns=columns), jnp.where(
            new, starts[..., None] + offsets + 1, trails
        )

    def to_list(self, grid: Array) -> Array:
        """From any array with as many leading elements as the grid, and one further axis."""
        return grid.reshape(self.listed.size, -1).at[self.cells].get(mode="clip")

    def to_grid(self, x: Float[Array, "tokens width"]) -> Float[Array, "sequences run width"]:
        return x[self.listed]


def columns_used(trails: Trails) -> Int[Array, " rows"]:
    return jnp.where(trails > 0, jnp.arange(trails.shape[-1]) + 1, 0).max(axis=(1, 2))


class Kept(NamedTuple):
    """Keys and values, both laid out as the right side of their product."""

    keys: Float[Array, "rows heads head_width length"]
    values: Float[Array, "rows heads length head_width"]

    @classmethod
    def of(
        cls,
        keys: Float[Array, "rows length heads head_width"],
        values: Float[Array, "rows length heads head_width"],
    ) -> "Kept":
        return cls(keys.transpose(0, 2, 3, 1), values.swapaxes(1, 2))

    def written(
        self,
        keys: Float[Array, "tokens heads head_width"],
        values: Float[Array, "tokens heads head_width"],
        runs: Runs,
    ) -> "Kept":
        at = runs.cells // (runs.listed.size // len(self.keys))
        column = runs.to_list(runs.columns)[:, 0]
        return Kept(
            self.keys.at[at, :, :, column].set(keys.astype(self.keys.dtype), mode="drop"),
            self.values.at[at, :, column].set(values.astype(self.values.dtype), mode="drop"),
        )


class Sources(NamedTuple):
    """What each decoder block sees of the encoder, for rows of one example each."""

    kept: list[Kept]
    segments: Int[Array, "rows source"]


def kept_dtype(dtype: str) -> str:
    """On a CPU, XLA is slower with bfloat16 both to write here and in such narrow products."""
    return "float32" if jax.default_backend() == "cpu" else dtype
