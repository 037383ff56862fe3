"""What may come next: a finite automaton over labels, with states that copy a span of the text."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from ice_jax.models.heads import Distribution, Head, Text
from ice_jax.models.layers import IMPOSSIBLE

_NOWHERE = -1


class Constraint(Protocol):
    """Follows each row's output in arrays of its own, its *progress*, and narrows the next step."""

    def start(self, head: Head, text: Text) -> Any: ...

    def advance(self, progress: Any, ids: Int[Array, " rows"], text: Text) -> Any: ...

    def restrict(self, scores: Distribution, progress: Any, text: Text) -> Distribution: ...


class Progress(NamedTuple):
    columns: Int[Array, "rows labels+text"]
    state: Int[Array, " rows"]
    # Where the span so far may end: it can stand in several places until a token tells them apart.
    span_ends: Bool[Array, "rows text"]


class Grammar:
    """Built on the host by a template, from state 0; run inside the search loop."""

    def __init__(self, label_ids: Sequence[int]) -> None:
        self._label_ids = list(label_ids)
        self._after_label: list[list[int]] = []
        self._after_copy: list[int] = []
        self.add_state()

    def add_state(self) -> int:
        self._after_label.append([_NOWHERE] * len(self._label_ids))
        self._after_copy.append(_NOWHERE)
        return len(self._after_copy) - 1

    def add_path(self, state: int, ids: Sequence[int], destination: int | None = None) -> int:
        """Allow these labels in turn; return where they lead. Paths share a common beginning."""
        for count, token in enumerate(ids, 1):
            moves, label = self._after_label[state], self._label_ids.index(token)
            if count == len(ids) and destination is not None:
                moves[label] = destination
            elif moves[label] == _NOWHERE:
                moves[label] = self.add_state()
            state = moves[label]
        return state

    def add_span(self, *states: int) -> int:
        """Allow a span of the text from these states; return the state in which it may end."""
        inside = self.add_state()
        for state in (*states, inside):
            self._after_copy[state] = inside
        return inside

    def start(self, head: Head, text: Text) -> Progress:
        nowhere = jnp.zeros(text.ids.shape, bool)
        return Progress(head.columns(text), jnp.zeros(len(text.ids), jnp.int32), nowhere)

    def restrict(self, scores: Distribution, progress: Progress, text: Text) -> Distribution:
        labels = _table(self._after_label)[progress.state] != _NOWHERE
        allowed = jnp.concatenate([labels, self._copyable(progress, text)], axis=1)
        rows, _, width = scores.log_probs.shape
        places = jnp.arange(rows)[:, None], progress.columns
        open_columns = jnp.zeros((rows, width), bool).at[places].max(allowed)
        log_probs = jnp.where(open_columns[:, None], scores.log_probs, IMPOSSIBLE)
        return scores._replace(log_probs=jax.nn.log_softmax(log_probs))

    def advance(self, progress: Progress, ids: Int[Array, " rows"], text: Text) -> Progress:
        span_ends = self._copyable(progress, text) & (text.ids == ids[:, None])
        label = (_table(self._label_ids) == ids[:, None]).argmax(axis=1)
        state = jnp.where(
            span_ends.any(axis=1),
            _table(self._after_copy)[progress.state],
            _table(self._after_label)[progress.state, label],
        )
        return Progress(progress.columns, state, span_ends)

    def _copyable(self, progress: Progress, text: Text) -> Bool[Array, "rows text"]:
        after = _table(self._after_copy)[progress.state]
        following = jnp.pad(progress.span_ends[:, :-1], ((0, 0), (1, 0)))
        starting = (after != progress.state)[:, None]
        return (after != _NOWHERE)[:, None] & (starting | following) & (text.segments > 0)


def _table(values: Sequence[int] | Sequence[Sequence[int]]) -> Int[Array, "..."]:
    return jnp.asarray(np.array(values, np.int32))
