"""Greedy search as one `while_loop`. It knows a step function and nothing of models."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ice_jax.models.heads import Distribution

# From the last tokens, their index and its own state, to one step's scores and its new state.
Step = Callable[[Int[Array, " rows"], Int[Array, ""], Any], tuple[Distribution, Any]]


class Generated(NamedTuple):
    """After a row's end token come more end tokens, with a log-probability of 0."""

    ids: Int[Array, "rows steps"]
    log_probs: Float[Array, "rows steps"]


class _Search(NamedTuple):
    step: Int[Array, ""]
    last: Int[Array, " rows"]
    finished: Bool[Array, " rows"]
    generated: Generated
    state: Any


def greedy_search(
    step: Step, state: Any, active: Bool[Array, " rows"], start_id: int, end_id: int, steps: int
) -> Generated:
    """Run until every active row has ended, or for `steps` steps."""

    def advance(search: _Search) -> _Search:
        scores, state = step(search.last, search.step, search.state)
        chosen = jnp.where(search.finished, end_id, scores.best_ids()[:, 0])
        log_prob = scores.log_probs[:, 0].max(axis=-1)
        generated = Generated(
            search.generated.ids.at[:, search.step].set(chosen),
            search.generated.log_probs.at[:, search.step].set(
                jnp.where(search.finished, 0, log_prob)
            ),
        )
        return _Search(search.step + 1, chosen, chosen == end_id, generated, state)

    rows = len(active)
    empty = Generated(jnp.full((rows, steps), end_id, jnp.int32), jnp.zeros((rows, steps)))
    first = _Search(jnp.int32(0), jnp.full(rows, start_id, jnp.int32), ~active, empty, state)
    return jax.lax.while_loop(
        lambda search: (search.step < steps) & ~search.finished.all(), advance, first
    ).generated
