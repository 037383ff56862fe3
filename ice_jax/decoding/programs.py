"""The compiled parts of prediction: the encoder, and a pool of rows that the search runs on."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ice_jax.data.batching import Batch, Layout, Shape, collate
from ice_jax.decoding.constraints import Grammar
from ice_jax.decoding.search import Beams, Feed, Past, Script, Search
from ice_jax.models.backbone import Backbone
from ice_jax.models.caching import Kept, Runs, Sources, Trails, columns_used
from ice_jax.models.heads import Decoded, Distribution, Head, Text
from ice_jax.models.network import Blueprint, Parameters


class Encoded(NamedTuple):
    """The encoder's packed rows, laid end to end."""

    memory: Float[Array, "tokens width"]
    keys_values: list[tuple[Array, Array]]


class Rows(NamedTuple):
    """Examples that are being decoded. Zeros pad every array, and make a row idle."""

    sources: Sources
    text: Text
    script: Script
    beams: Beams


class Pool(NamedTuple):
    rows: Rows
    past: Past  # The beams' trails, and each block's keys and values.


class PoolShape(NamedTuple):
    rows: int
    source: int
    steps: int  # Of the past; the pool is reshaped when an output outgrows it.


class Report(NamedTuple):
    """What the host needs to know of each row."""

    busy: Bool[Array, " rows"]
    reach: Int[Array, " rows"]  # The steps of past that its next step needs.
    length: Int[Array, "rows beams"]
    ids: Int[Array, "rows beams steps"]
    log_probs: Float[Array, "rows beams steps"]
    shares: Float[Array, "rows beams"]  # Of the probability.


def unpacked_shape(rows: int, width: int) -> Shape:
    return Shape(rows, 1, width, 0, (width,), (0,))


class Programs:
    """`encode`, `reshape`, `admit` and `search` are jitted. A pool is changed in place."""

    def __init__(self, blueprint: Blueprint, search: Search) -> None:
        self._blueprint = blueprint
        self._search = search
        self.encode = jax.jit(self._encode)
        self.reshape = jax.jit(self._reshape, static_argnames="shape")
        self.admit = jax.jit(self._admit, donate_argnames="rows")
        self.search = jax.jit(self._run, static_argnames="tokens", donate_argnames="pool")

    def _encode(
        self, parameters: Parameters, ids: Int[Array, "rows length"], layout: Layout
    ) -> Encoded:
        backbone, _ = self._bound(parameters)
        memory = backbone.encode(ids, layout)[-1].reshape(ids.size, -1)
        return Encoded(memory, backbone.source_keys_values(memory))

    def _reshape(
        self, parameters: Parameters, old: Pool | None, kept: Int[Array, " rows"], shape: PoolShape
    ) -> Pool:
        """A pool with the rows `kept` of `old`; those past its end are idle."""
        backbone, _ = self._bound(parameters)
        beams, spec = self._search.beams, backbone.decoder.spec
        memory = jnp.zeros((1, spec.width))
        rows = self._new_rows(
            parameters,
            Encoded(memory, backbone.source_keys_values(memory)),
            collate([], unpacked_shape(shape.rows, shape.source)),
            jnp.zeros(shape.rows, jnp.int32),
            jnp.zeros((shape.rows, self._search.steps), jnp.int32),
        )
        trails = jnp.zeros((shape.rows, beams, shape.steps), jnp.int32)
        model = Pool(rows, Past(trails, backbone.empty_past(shape.rows, shape.steps)))
        if old is None:
            return jax.tree.map(jnp.zeros_like, model)
        taken = jax.tree.map(lambda x: x.at[kept].get(mode="fill", fill_value=0), old)
        return jax.tree.map(_fitted, taken, model)

    def _admit(
        self,
        parameters: Parameters,
        rows: Rows,
        places: Int[Array, " examples"],
        encoded: Encoded,
        batch: Batch,
        offsets: Int[Array, " examples"],
        script: Script,
    ) -> Rows:
        """Put examples in these rows. Each one's tokens start at its offset in `encoded`."""
        new = self._new_rows(parameters, encoded, batch, offsets, script)
        return jax.tree.map(lambda x, added: x.at[places].set(added, mode="drop"), rows, new)

    def _run(
        self, parameters: Parameters, pool: Pool, stop: Any, enough: Int[Array, ""], tokens: int
    ) -> tuple[Pool, Report]:
        """Search until only `enough` rows are busy, or one needs a longer past."""
        backbone, head = self._bound(parameters)
        sources, text, script, beams = pool.rows
        # A row that has just been admitted still has its last tenant's trails.
        past = pool.past._replace(own=jnp.where(beams.read[..., None] > 0, pool.past.own, 0))

        def step(feed: Feed, past: Past) -> tuple[Distribution, Past]:
            rows, count, run = feed.ids.shape
            ids = feed.ids.reshape(rows, -1)
            inputs = head.embed(backbone, ids, jnp.ones_like(ids), text)
            runs = Runs.of(feed.starts.ravel(), feed.counts.ravel(), run, tokens)
            runs, trails = runs.after(past.own, feed.counts)
            states, kept = backbone.decode_step(inputs, runs, past.shared, sources, trails)
            last = jnp.arange(count) * run + jnp.maximum(feed.counts - 1, 0)
            place = jnp.arange(rows)[:, None], last
            states = states.reshape(*ids.shape, -1)[place]
            decoded = Decoded(ids[place], jnp.ones_like(last), states)
            return head(backbone, decoded, text), Past(trails, kept)

        def goes_on(beams: Beams, past: Past) -> Bool[Array, ""]:
            fits = _reach(beams, past.own).max() <= past.own.shape[-1]
            return (beams.busy.sum() > enough) & fits

        beams, past = self._search.run(
            step, beams, past, text, script, stop=stop, tokens=tokens, goes_on=goes_on
        )
        outputs = beams.length - 1, beams.ids[..., 1:], beams.log_probs[..., 1:]
        report = Report(beams.busy, _reach(beams, past.own), *outputs, jax.nn.softmax(beams.score))
        return Pool(pool.rows._replace(beams=beams), past), report

    def _new_rows(
        self,
        parameters: Parameters,
        encoded: Encoded,
        batch: Batch,
        offsets: Int[Array, " rows"],
        script: Script,
    ) -> Rows:
        backbone, head = self._bound(parameters)
        source = batch.sources[0]
        columns = offsets[:, None] + jnp.arange(source.ids.shape[1])
        memory, keys_values = jax.tree.map(lambda x: x.at[columns].get(mode="clip"), encoded)
        sources = Sources([Kept.of(*pair) for pair in keys_values], source.layout.segments)
        text = head.prepare(backbone, Text.of(batch, source, memory))
        beams = self._search.start(len(offsets), self._search.constraint.start(head, text))
        return Rows(sources, text, script, beams)

    def _bound(self, parameters: Parameters) -> tuple[Backbone, Head]:
        network = self._blueprint.bind(parameters)
        narrow = isinstance(self._search.constraint, Grammar)
        return network.backbone, network.head.narrowed() if narrow else network.head


def _reach(beams: Beams, trails: Trails) -> Int[Array, " rows"]:
    return (columns_used(trails) + beams.unread.sum(axis=1)) * beams.busy


def _fitted(x: Array, model: Array) -> Array:
    """Cut, or padded with zeros, to the other's shape."""
    changes = [(0, new - old, 0) for old, new in zip(x.shape, model.shape, strict=True)]
    return jax.lax.pad(x, jnp.zeros((), x.dtype), changes)
