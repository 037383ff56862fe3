"""A network's output for any number of examples, through a few compiled shapes."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ice_jax.data.batching import Batch, Example, Shape, bucket, collate
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.search import Generated, greedy_search
from ice_jax.models.heads import Decoded, Distribution, Text
from ice_jax.models.layers import IMPOSSIBLE
from ice_jax.models.network import Blueprint, Parameters

# The fewest is not 1, because a one-row bfloat16 product is slow on a CPU.
_ROW_COUNTS = (2, 8, 16, 32)
_FREE = -1


class Generator:
    """Greedy decoding, under a constraint or free."""

    def __init__(
        self, blueprint: Blueprint, constraint: Constraint | None, end_id: int, max_steps: int
    ) -> None:
        self._blueprint = blueprint
        self._constraint = constraint
        self._end_id = end_id
        self._max_steps = max_steps
        self.generate_batch = jax.jit(self._generate_batch)

    def __call__(
        self, parameters: Parameters, examples: Sequence[Example], prompt: Sequence[int] = ()
    ) -> list[Generated]:
        """One result an example, in order: `prompt`, then what follows it up to the end token."""
        order = sorted(range(len(examples)), key=lambda i: -len(examples[i].sources[0].ids))
        rows = next((count for count in _ROW_COUNTS if count >= len(examples)), _ROW_COUNTS[-1])
        chunks = [order[start : start + rows] for start in range(0, len(order), rows)]
        forced = np.full(self._max_steps, _FREE, np.int32)
        forced[: len(prompt)] = prompt
        # All batches are dispatched before any is waited for.
        pending = [
            self.generate_batch(parameters, _batch([examples[i] for i in chunk], rows), forced)
            for chunk in chunks
        ]
        results = {}
        for chunk, generated in zip(chunks, jax.device_get(pending), strict=True):
            for index, ids, log_probs in zip(chunk, *generated, strict=False):
                length = np.count_nonzero(ids != self._end_id)
                results[index] = Generated(ids[:length], log_probs[:length])
        return [results[index] for index in range(len(examples))]

    def _generate_batch(
        self, parameters: Parameters, batch: Batch, forced: Int[Array, " steps"]
    ) -> Generated:
        network = self._blueprint.bind(self._blueprint.for_inference(parameters))
        backbone, head, constraint = network.backbone, network.head, self._constraint
        source = batch.sources[0]
        memory = backbone.encode(source.ids, source.layout)[-1]
        text = Text.of(batch, source, memory)
        segments = jnp.ones((len(memory), 1), jnp.int32)

        def step(
            last: Int[Array, " rows"], index: Int[Array, ""], state: Any
        ) -> tuple[Distribution, Any]:
            cache, progress = state
            inputs = head.embed(backbone, last[:, None], segments, text)[:, 0]
            states, cache = backbone.decode_step(inputs, index, cache)
            scores = head(backbone, Decoded(last[:, None], segments, states[:, None]), text)
            if constraint is not None:
                moved = constraint.advance(progress, last, text)
                progress = jax.tree.map(functools.partial(jnp.where, index > 0), moved, progress)
                scores = constraint.restrict(scores, progress, text)
            certain = jnp.where(scores.ids == forced[index], 0, IMPOSSIBLE)
            log_probs = jnp.where(forced[index] == _FREE, scores.log_probs, certain)
            return scores._replace(log_probs=log_probs), (cache, progress)

        cache = backbone.start_decoding(memory, source.layout, self._max_steps)
        state = cache, constraint.start(head, text) if constraint else None
        active = source.layout.segments[:, 0] > 0
        return greedy_search(
            step, state, active, self._blueprint.start_id, self._end_id, self._max_steps
        )


def _batch(examples: Sequence[Example], rows: int) -> Batch:
    width = bucket(max(len(example.sources[0].ids) for example in examples))
    bare = [[e._replace(sources=(e.sources[0]._replace(groups=()),), target=())] for e in examples]
    return collate(bare, Shape(rows, 1, width, 0, (width,), (0,)))
