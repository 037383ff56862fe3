"""Greedy and beam search as one `while_loop`. It knows a step function and nothing of models.

Every row and beam goes at its own pace, so a row that has finished can be given to another text.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ice_jax.decoding.constraints import UNDECIDED, Constraint
from ice_jax.models.heads import Distribution, Text
from ice_jax.models.layers import IMPOSSIBLE

# In a vote, a beam this far behind the best in log-probability is not worth its steps.
_VOTING_MARGIN = 4.0


class Generated(NamedTuple):
    """One output, without its end token. One that ran out of steps has a token for each."""

    ids: Int[Array, " length"]
    log_probs: Float[Array, " length"]
    # Of a search for a vote: each beam's ids, with its share of the probability.
    ballots: tuple[tuple[Int[Array, " _"], float], ...] = ()


class Beams(NamedTuple):
    """Each row's best outputs so far. A row of zeros is idle."""

    ids: Int[Array, "rows beams steps+1"]  # From the start token on.
    log_probs: Float[Array, "rows beams steps+1"]
    length: Int[Array, "rows beams"]
    read: Int[Array, "rows beams"]  # How many of `ids` the model has been fed.
    score: Float[Array, "rows beams"]  # Log-probability, relative to the best beam's.
    alive: Bool[Array, "rows beams"]
    progress: Any

    @property
    def busy(self) -> Bool[Array, " rows"]:
        return self.alive.any(axis=1)

    @property
    def unread(self) -> Int[Array, "rows beams"]:
        return (self.length - self.read) * self.alive


class Feed(NamedTuple):
    """The tokens that the model has yet to read: `counts` of `ids`, from position `starts`."""

    ids: Int[Array, "rows beams run"]
    starts: Int[Array, "rows beams"]
    counts: Int[Array, "rows beams"]


class Past(NamedTuple):
    """What the model has made of the tokens so far."""

    own: Array  # Leads with rows and beams. A beam inherits its parent's.
    shared: Any  # Never copied from beam to beam.


# Gives the scores of the token after the feed, with the beams for steps, and the new past.
Step = Callable[[Feed, Past], tuple[Distribution, Past]]
# For each row, the tokens that its output must have; `UNDECIDED` where the model chooses.
Script = Int[Array, "rows steps"]


@dataclasses.dataclass(frozen=True)
class Search:
    constraint: Constraint
    start_id: int
    end_id: int
    steps: int
    beams: int = 1
    voting: bool = False  # Every beam is finished, and together they stand for all outputs.

    def start(self, rows: int, progress: Any) -> Beams:
        shape, first = (rows, self.beams), jnp.arange(self.beams) == 0
        return Beams(
            ids=jnp.full((*shape, self.steps + 1), self.start_id, jnp.int32),
            log_probs=jnp.zeros((*shape, self.steps + 1), jnp.float32),
            length=jnp.ones(shape, jnp.int32),
            read=jnp.zeros(shape, jnp.int32),
            score=jnp.broadcast_to(jnp.where(first, 0, IMPOSSIBLE), shape).astype(jnp.float32),
            alive=jnp.broadcast_to(first, shape),
            progress=jax.tree.map(lambda x: jnp.repeat(x[:, None], self.beams, axis=1), progress),
        )

    def run(
        self,
        step: Step,
        beams: Beams,
        past: Past,
        text: Text,
        script: Script,
        *,
        stop: Any,
        tokens: int,
        goes_on: Callable[[Beams, Past], Bool[Array, ""]] = lambda beams, _: beams.busy.any(),
    ) -> tuple[Beams, Past]:
        """A step feeds the model at most `tokens`; the rows whose tokens do not fit wait."""

        def advance(state: tuple[Beams, Past]) -> tuple[Beams, Past]:
            beams, past = state
            counts = beams.unread
            going = beams.busy & (counts.sum(axis=1).cumsum() <= tokens)
            places = beams.read[..., None] + jnp.arange(self.constraint.run)
            ids = jnp.take_along_axis(beams.ids, places, axis=-1, mode="clip")
            scores, past = step(Feed(ids, beams.read, counts * going[:, None]), past)
            extended, parents = self._extended(beams, scores, text, script, stop)
            if self.beams > 1:
                parents = jnp.where(going[:, None], parents, jnp.arange(self.beams))
                past = past._replace(own=past.own[jnp.arange(len(going))[:, None], parents])
            return _where(going, extended, beams), past

        return jax.lax.while_loop(lambda state: goes_on(*state), advance, (beams, past))

    def _extended(
        self, beams: Beams, scores: Distribution, text: Text, script: Script, stop: Any
    ) -> tuple[Beams, Int[Array, "rows beams"]]:
        """The best continuations, each with the tokens that then leave no choice; their parents."""
        restrict = jax.vmap(self.constraint.restrict, (1, 1, None, None), 1)
        log_probs = restrict(scores.log_probs, beams.progress, text, stop)
        ids = jnp.broadcast_to(scores.ids, log_probs.shape)
        wanted = _scripted(script, beams)[..., None]
        gains = jnp.where(wanted == UNDECIDED, log_probs, jnp.where(ids == wanted, 0, IMPOSSIBLE))
        # A beam that has ended goes on as itself, once.
        unchanged = jnp.where(jnp.arange(ids.shape[-1]) == 0, 0, IMPOSSIBLE)
        totals = beams.score[..., None] + jnp.where(beams.alive[..., None], gains, unchanged)
        score, chosen = _best(totals.reshape(len(totals), -1), self.beams)
        parents, columns = jnp.divmod(chosen, ids.shape[-1])
        rows = jnp.arange(len(totals))[:, None]
        place = rows, parents, columns
        if self.voting:
            score = _conserved(score, totals, beams.alive[..., None] & (ids != self.end_id), place)
        if self.beams > 1:
            beams = jax.tree.map(lambda x: x[rows, parents], beams)
        score -= score.max(axis=1, keepdims=True)
        beams = beams._replace(
            read=beams.length, score=score, alive=beams.alive & (score > IMPOSSIBLE / 2)
        )
        beams = self._appended(beams, ids[place], log_probs[place], text, script)
        for _ in range(self.constraint.run - 1):
            token = jax.vmap(self.constraint.only_choice, 1, 1)(beams.progress)
            beams = self._appended(beams, token, jnp.zeros_like(score), text, script)
        if not self.voting:
            # Scores only fall, so nothing can overtake a best beam that has ended.
            beams = beams._replace(alive=beams.alive & beams.alive[:, :1])
        return beams, parents

    def _appended(
        self,
        beams: Beams,
        token: Int[Array, "rows beams"],
        log_prob: Float[Array, "rows beams"],
        text: Text,
        script: Script,
    ) -> Beams:
        writes, wanted = beams.alive & (token != UNDECIDED), _scripted(script, beams)
        token = jnp.where(wanted == UNDECIDED, token, wanted)
        here = jnp.arange(self.steps + 1) == beams.length[..., None]
        ends = token == self.end_id
        advance = jax.vmap(self.constraint.advance, (1, 1, None), 1)
        longer = beams._replace(
            ids=jnp.where(here, token[..., None], beams.ids),
            log_probs=jnp.where(here, log_prob[..., None], beams.log_probs),
            length=beams.length + ~ends,
            alive=~ends & (beams.length < self.steps),
            progress=advance(beams.progress, token, text),
        )
        return _where(writes, longer, beams)


def _scripted(script: Script, beams: Beams) -> Int[Array, "rows beams"]:
    return jnp.take_along_axis(script, beams.length - 1, axis=1, mode="clip")


def _conserved(
    score: Float[Array, "rows beams"],
    totals: Float[Array, "rows beams columns"],
    unfinished: Bool[Array, "rows beams columns"],
    chosen: tuple[Array, ...],
) -> Float[Array, "rows beams"]:
    """The unfinished beams that are kept take over the probability of those that are dropped.

    Otherwise a long output would lose some at every step, and a vote would favour short lists.
    """
    kept = score > score[:, :1] - _VOTING_MARGIN
    heirs = kept & unfinished[chosen]
    before = jax.nn.logsumexp(jnp.where(unfinished, totals, IMPOSSIBLE), axis=(1, 2))
    after = jax.nn.logsumexp(jnp.where(heirs, score, IMPOSSIBLE), axis=1)
    return jnp.where(kept, score + jnp.where(heirs, (before - after)[:, None], 0), IMPOSSIBLE)


def _best(
    totals: Float[Array, "rows choices"], count: int
) -> tuple[Float[Array, "rows count"], Int[Array, "rows count"]]:
    if count == 1:  # `top_k` may sort.
        return totals.max(axis=1, keepdims=True), totals.argmax(axis=1, keepdims=True)
    return jax.lax.top_k(totals, count)


def _where(leading: Bool[Array, "..."], new: Beams, old: Beams) -> Beams:
    def select(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(leading, range(leading.ndim, a.ndim)), a, b)

    return jax.tree.map(select, new, old)
