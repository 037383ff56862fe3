"""A network's output for any number of examples, through a few compiled shapes."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from ice_jax.data.batching import Batch, Example, Shape, collate
from ice_jax.decoding.constraints import Grammar
from ice_jax.decoding.search import Generated, greedy_search
from ice_jax.models.heads import Decoded, Distribution, Text
from ice_jax.models.layers import IMPOSSIBLE
from ice_jax.models.network import Blueprint, Parameters

_ROWS = 32
# For a handful of texts. Not 1, because a one-row bfloat16 product is slow on a CPU.
_FEW_ROWS = 2


class Generator:
    """Greedy decoding: constrained by `grammar` or, without one, free."""

    def __init__(
        self, blueprint: Blueprint, grammar: Grammar | None, end_id: int, max_steps: int
    ) -> None:
        self._blueprint = blueprint
        self._grammar = grammar
        self._end_id = end_id
        self._max_steps = max_steps
        self.generate_batch = jax.jit(self._generate_batch)

    def __call__(self, parameters: Parameters, examples: Sequence[Example]) -> list[Generated]:
        """One result an example, in order, each cut before its end token."""
        order = sorted(range(len(examples)), key=lambda i: -len(examples[i].sources[0].ids))
        rows = _FEW_ROWS if len(examples) <= 4 * _FEW_ROWS else _ROWS
        chunks = [order[start : start + rows] for start in range(0, len(order), rows)]
        # All batches are dispatched before any is waited for.
        pending = [
            self.generate_batch(parameters, _batch([examples[i] for i in chunk], rows))
            for chunk in chunks
        ]
        results = {}
        for chunk, generated in zip(chunks, jax.device_get(pending), strict=True):
            for index, ids, log_probs in zip(chunk, *generated, strict=False):
                length = np.count_nonzero(ids != self._end_id)
                results[index] = Generated(ids[:length], log_probs[:length])
        return [results[index] for index in range(len(examples))]

    def _generate_batch(self, parameters: Parameters, batch: Batch) -> Generated:
        network = self._blueprint.bind(self._blueprint.for_inference(parameters))
        backbone, head, grammar = network.backbone, network.head, self._grammar
        source = batch.sources[0]
        memory = backbone.encode(source.ids, source.layout)[-1]
        text = Text.gather(batch.text_ids, batch.text_segments, memory, source.text_columns)
        columns = head.columns(text)
        segments = jnp.ones((len(memory), 1), jnp.int32)

        def step(
            last: Int[Array, " rows"], index: Int[Array, ""], state: Any
        ) -> tuple[Distribution, Any]:
            cache, progress = state
            states, cache = backbone.decode_step(backbone.embed(last), index, cache)
            scores = head(backbone, Decoded(states[:, None], segments), text)
            if grammar is not None:
                moved = grammar.advance(progress, last, text)
                progress = jax.tree.map(functools.partial(jnp.where, index > 0), moved, progress)
                scores = _restricted(scores, columns, grammar.allowed(progress, text))
            return scores, (cache, progress)

        cache = backbone.start_decoding(memory, source.layout, self._max_steps)
        state = cache, grammar.start(text) if grammar else None
        active = source.layout.segments[:, 0] > 0
        return greedy_search(
            step, state, active, self._blueprint.start_id, self._end_id, self._max_steps
        )


def _restricted(
    scores: Distribution,
    columns: Int[Array, "rows candidates"],
    allowed: Bool[Array, "rows candidates"],
) -> Distribution:
    rows, _, width = scores.log_probs.shape
    open_columns = (
        jnp.zeros((rows, width), bool).at[jnp.arange(rows)[:, None], columns].max(allowed)
    )
    return scores._replace(log_probs=jnp.where(open_columns[:, None], scores.log_probs, IMPOSSIBLE))


def _batch(examples: Sequence[Example], rows: int) -> Batch:
    width = _bucket(max(len(example.sources[0].ids) for example in examples))
    bare = [[Example(e.text, (e.sources[0]._replace(groups=()),))] for e in examples]
    return collate(bare, Shape(rows, 1, width, 0, (width,), (0,)))


def _bucket(length: int) -> int:
    """The next of 64, 96, 128, 192, 256, 384 and so on."""
    power = max(64, 1 << (length - 1).bit_length())
    return power * 3 // 4 if 64 < power * 3 // 4 >= length else power
