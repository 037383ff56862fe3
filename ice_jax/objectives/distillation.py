"""Equations 3, 4 and 10: what the student matches in a teacher, and how much each one counts."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def hidden_state_error(
    student: Sequence[Float[Array, "rows steps width"]],
    teacher: Sequence[Float[Array, "rows steps width"]],
) -> Float[Array, "rows steps"]:
    """The mean squared error over the width, summed over the decoder's layers."""
    errors = [jnp.square(s - t).mean(axis=-1) for s, t in zip(student, teacher, strict=True)]
    return jnp.stack(errors).sum(axis=0)


def kl_divergence(
    student: Float[Array, "rows steps columns"], teacher: Float[Array, "rows steps columns"]
) -> Float[Array, "rows steps"]:
    """KL(teacher || student), from log-probabilities."""
    return (jnp.exp(teacher) * (teacher - student)).sum(axis=-1)


def teacher_weights(
    losses: Float[Array, "teachers *examples"], adaptive: bool
) -> Float[Array, "teachers *examples"]:
    """Weights that sum to 1 for each example; if adaptive, more for a teacher with less loss."""
    count = len(losses)
    if count == 1 or not adaptive:
        return jnp.full_like(losses, 1 / count)
    return jax.lax.stop_gradient(1 - jax.nn.softmax(losses, axis=0)) / (count - 1)
