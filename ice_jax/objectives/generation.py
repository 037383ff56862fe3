"""Equation 2, and the step from positions to the examples that they belong to."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def negative_log_likelihood(
    log_probs: Float[Array, "rows steps columns"],
    column_ids: Int[Array, "#rows #steps columns"],
    target_ids: Int[Array, "rows steps"],
) -> Float[Array, "rows steps"]:
    """Where several columns stand for the target, all but one are impossible."""
    matches = column_ids == target_ids[:, :, None]
    # The floor keeps padding, which may match no column, finite.
    return -jnp.where(matches, log_probs, -1e9).max(axis=-1)


def memberships(
    segments: Int[Array, "rows items"], examples: int
) -> Bool[Array, "rows examples items"]:
    return segments[:, None] == jnp.arange(1, examples + 1)[:, None]


def sum_by_example(
    values: Float[Array, "rows steps"], segments: Int[Array, "rows steps"], examples: int
) -> Float[Array, "rows examples"]:
    return jnp.where(memberships(segments, examples), values[:, None], 0).sum(axis=-1)
