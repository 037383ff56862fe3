"""Optimal transport by the inexact proximal point method (IPOT; the paper's Algorithm 1)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float


def cosine_cost(
    x: Float[Array, "*batch n width"], y: Float[Array, "*batch m width"]
) -> Float[Array, "*batch n m"]:
    return 1 - jnp.einsum("...nw,...mw->...nm", _unit(x), _unit(y), precision="highest")


def ipot(
    cost: Float[Array, "n m"],
    x_mask: Bool[Array, " n"],
    y_mask: Bool[Array, " m"],
    beta: float = 0.5,
    iterations: int = 50,
) -> Float[Array, ""]:
    """The cost of moving a uniform mass on the unmasked x to one on the unmasked y.

    It is 0 if either side is empty. The gradient holds the plan constant, which at the optimum
    is exact.
    """
    cost = jnp.where(x_mask[:, None] & y_mask, cost, 0)
    return (ipot_plan(jax.lax.stop_gradient(cost), x_mask, y_mask, beta, iterations) * cost).sum()


def ipot_plan(
    cost: Float[Array, "n m"],
    x_mask: Bool[Array, " n"],
    y_mask: Bool[Array, " m"],
    beta: float,
    iterations: int,
) -> Float[Array, "n m"]:
    x_mass, y_mass = _ratio(x_mask, x_mask.sum()), _ratio(y_mask, y_mask.sum())
    kernel = jnp.exp(-cost / beta)

    def iterate(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        plan, sigma = carry
        proposal = kernel * plan
        delta = _ratio(x_mass, (proposal * sigma).sum(axis=1))
        sigma = _ratio(y_mass, (proposal * delta[:, None]).sum(axis=0))
        return delta[:, None] * proposal * sigma, sigma

    ones = (x_mask[:, None] & y_mask).astype(cost.dtype)
    return jax.lax.fori_loop(0, iterations, iterate, (ones, y_mass))[0]


def _ratio(numerator: Array, denominator: Array) -> Array:
    """Masked points give 0 / 0, which here is 0."""
    return jnp.where(denominator > 0, numerator / denominator, 0)


def _unit(x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    # The epsilon is inside the root, so that a zero vector has a finite gradient.
    return x * jax.lax.rsqrt(jnp.sum(x * x, axis=-1, keepdims=True) + 1e-12)
