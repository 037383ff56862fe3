"""What may come next: a finite automaton over labels, with states that copy a span of the text."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ice_jax.models.heads import Head, Text
from ice_jax.models.layers import IMPOSSIBLE

UNDECIDED = -1
_NOWHERE = -1
LogProbs = Float[Array, "rows columns"]


class Constraint:
    """Follows each row's output in arrays of its own, its *progress*, and narrows the next step.

    This one allows everything.
    """

    # The most tokens that one step writes: a choice, then some that leave none.
    run: ClassVar[int] = 1

    def start(self, head: Head, text: Text) -> Any:
        return ()

    def advance(self, progress: Any, ids: Int[Array, " rows"], text: Text) -> Any:
        return progress

    def restrict(self, log_probs: LogProbs, progress: Any, text: Text, stop: Any) -> LogProbs:
        """After its first relation, a list ends once ending has the probability `stop`.

        With None, ending is one more choice.
        """
        return log_probs

    def only_choice(self, progress: Any) -> Int[Array, " rows"]:
        """The token that must come next, or `UNDECIDED`. Not asked if `run` is 1."""
        raise NotImplementedError


def settle_ending(log_probs: LogProbs, ends: Bool[Array, "rows 1"]) -> LogProbs:
    """Leave only column 0 where a list ends, and only the others where it goes on.

    Not normalised again, so that a relation that is forced keeps its low probability.
    """
    ends |= log_probs[:, 1:].max(axis=1, keepdims=True) < IMPOSSIBLE / 2
    return jnp.where(ends == (jnp.arange(log_probs.shape[1]) == 0), log_probs, IMPOSSIBLE)


class Progress(NamedTuple):
    columns: Int[Array, "rows labels+text"]
    state: Int[Array, " rows"]
    begun: Bool[Array, " rows"]
    # Where the span so far may end: it can stand in several places until a token tells them apart.
    span_ends: Bool[Array, "rows text"]


class Grammar(Constraint):
    """Built on the host by a template, from state 0; run inside the search loop.

    The first label is the end token.
    """

    run = 3  # A value's last token, its closing marker and the next opening one.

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
        state, nowhere = jnp.zeros(len(text.ids), jnp.int32), jnp.zeros(text.ids.shape, bool)
        return Progress(head.columns(text), state, state > 0, nowhere)

    def restrict(self, log_probs: LogProbs, progress: Progress, text: Text, stop: Any) -> LogProbs:
        labels = _table(self._after_label)[progress.state] != _NOWHERE
        allowed = jnp.concatenate([labels, self._copyable(progress, text)], axis=1)
        places = jnp.arange(len(log_probs))[:, None], progress.columns
        open_columns = jnp.zeros(log_probs.shape, bool).at[places].max(allowed)
        log_probs = jax.nn.log_softmax(jnp.where(open_columns, log_probs, IMPOSSIBLE))
        if stop is None:
            return log_probs
        ends = labels[:, 0] & (jnp.exp(log_probs[:, 0]) >= jnp.where(progress.begun, stop, 0.5))
        return settle_ending(log_probs, ends[:, None])

    def only_choice(self, progress: Progress) -> Int[Array, " rows"]:
        moves = np.array(self._after_label) != _NOWHERE
        forced = (moves.sum(axis=1) == 1) & (np.array(self._after_copy) == _NOWHERE)
        tokens = np.where(forced, np.array(self._label_ids)[moves.argmax(axis=1)], UNDECIDED)
        return _table(tokens.tolist())[progress.state]

    def advance(self, progress: Progress, ids: Int[Array, " rows"], text: Text) -> Progress:
        span_ends = self._copyable(progress, text) & (text.ids == ids[:, None])
        label = (_table(self._label_ids) == ids[:, None]).argmax(axis=1)
        state = jnp.where(
            span_ends.any(axis=1),
            _table(self._after_copy)[progress.state],
            _table(self._after_label)[progress.state, label],
        )
        return Progress(progress.columns, state, jnp.ones_like(progress.begun), span_ends)

    def _copyable(self, progress: Progress, text: Text) -> Bool[Array, "rows text"]:
        after = _table(self._after_copy)[progress.state]
        following = jnp.pad(progress.span_ends[:, :-1], ((0, 0), (1, 0)))
        starting = (after != progress.state)[:, None]
        return (after != _NOWHERE)[:, None] & (starting | following) & (text.segments > 0)


def _table(values: Sequence[int] | Sequence[Sequence[int]]) -> Int[Array, "..."]:
    return jnp.asarray(np.array(values, np.int32))
