"""The encoder-decoder interface that the rest of the package sees."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from ice_jax import sharding
from ice_jax.data.batching import Layout
from ice_jax.models.caching import Kept, Runs, Sources, Trails, kept_dtype
from ice_jax.models.dropout import NO_DROPOUT, Dropout
from ice_jax.models.layers import (
    IMPOSSIBLE,
    Block,
    BlockSpec,
    Context,
    parameter,
    project,
    similarities,
)

# The contents of a Hugging Face config.json.
Architecture = dict[str, Any]
States = Float[Array, "rows length width"]


class Shortlist(NamedTuple):
    """Some tokens for each row, with their rows of the output layer."""

    ids: Int[Array, "rows tokens"]
    weights: Float[Array, "rows tokens width"]


class Stack(nnx.Module):
    """An encoder or a decoder. A family adds its way of marking positions and its outer norm."""

    def __init__(self, spec: BlockSpec, depth: int, decoder: bool) -> None:
        self.blocks = nnx.List([Block(spec, decoder) for _ in range(depth)])
        self.spec = spec

    def enter(self, embeddings: States, positions: Int[Array, "#rows length"]) -> States:
        return embeddings

    def leave(self, x: States, dropout: Dropout) -> States:
        return x

    def position_bias(
        self, queries: Int[Array, " queries"], keys: Int[Array, " length"]
    ) -> Float[Array, "#heads #queries #length"]:
        return jnp.zeros((1, 1, 1))


class Backbone(nnx.Module):
    """A pretrained encoder-decoder. `encode` and `decode` return every block's output."""

    # Regular expressions that turn our parameter paths into a checkpoint's names, in order.
    tensor_names: ClassVar[tuple[tuple[str, str], ...]]

    def __init__(self, architecture: Architecture, encoder: Stack, decoder: Stack) -> None:
        shape = architecture["vocab_size"], architecture["d_model"]
        self.embedding = parameter(*shape)
        self.unembedding = None if architecture["tie_word_embeddings"] else parameter(*shape)
        self.encoder = encoder
        self.decoder = decoder

    def embed(self, ids: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        return sharding.looked_up(self.embedding[...][ids]).astype(jnp.float32)

    def shortlist(self, ids: Int[Array, "rows tokens"]) -> Shortlist:
        dtype = kept_dtype(self.decoder.spec.dtype)
        return Shortlist(ids, self._output_weights[ids].astype(dtype))

    def logits(self, x: States, among: Shortlist | None = None) -> Float[Array, "rows length ids"]:
        """Of the whole vocabulary, or of a shortlist."""
        if among is None:
            return project(x, self._output_weights, self.decoder.spec.dtype)
        return similarities(x, among.weights, among.weights.dtype.name)

    @property
    def _output_weights(self) -> Float[Array, "vocabulary width"]:
        return (self.embedding if self.unembedding is None else self.unembedding)[...]

    def encode(
        self,
        ids: Int[Array, "rows length"],
        layout: Layout,
        dropout: Dropout = NO_DROPOUT,
        remat: bool = False,
    ) -> list[States]:
        """With `remat`, a backward pass works out again what is inside each block."""
        # Examples are contiguous, so distances along the row are distances within an example.
        columns = jnp.arange(ids.shape[1])
        bias = _bias(_same_example(layout, layout)) + self.encoder.position_bias(columns, columns)
        return _run(self.encoder, self.embed(ids), layout.positions, bias, dropout, remat=remat)

    def decode(
        self,
        embeddings: States,
        layout: Layout,
        memory: Float[Array, "rows source width"],
        memory_layout: Layout,
        dropout: Dropout = NO_DROPOUT,
        remat: bool = False,
    ) -> list[States]:
        """Decode whole sequences at once. It takes embeddings so that a head can make its own."""
        columns = jnp.arange(embeddings.shape[1])
        visible = _same_example(layout, layout) & (columns <= columns[:, None])
        bias = _bias(visible) + self.decoder.position_bias(columns, columns)
        context = Context(memory, _bias(_same_example(layout, memory_layout)))
        return _run(self.decoder, embeddings, layout.positions, bias, dropout, context, remat)

    def source_keys_values(self, memory: States) -> list[tuple[Array, Array]]:
        """Each decoder block's keys and values for each token of the encoder."""
        dtype = kept_dtype(self.decoder.spec.dtype)
        pairs = [block.cross.keys_values(memory) for block in self.decoder.blocks]
        return jax.tree.map(lambda x: x.astype(dtype), pairs)

    def empty_past(self, rows: int, steps: int) -> list[Kept]:
        spec = self.decoder.spec
        empty = jnp.zeros((rows, steps, spec.heads, spec.head_width), kept_dtype(spec.dtype))
        return [Kept.of(empty, empty) for _ in self.decoder.blocks]

    def decode_step(
        self,
        embeddings: Float[Array, "sequences run width"],
        runs: Runs,
        past: list[Kept],
        sources: Sources,
        trails: Trails | None = None,
    ) -> tuple[Float[Array, "sequences run width"], list[Kept]]:
        """Feed each sequence its run of tokens; return the last block's output for them.

        Without `trails`, each sequence has a row of the past to itself.
        """
        stack, (rows, _, length, _) = self.decoder, past[0].values.shape
        keys = jnp.arange(length)[None, None] if trails is None else trails - 1
        keys = jnp.broadcast_to(keys, (rows, *keys.shape[1:])).reshape(-1, length)
        bias = _bias((keys[:, None] >= 0) & (keys[:, None] <= runs.positions[..., None]))
        bias += jax.vmap(stack.position_bias)(runs.positions, keys)
        heads = bias.shape[1]
        bias = bias.reshape(rows, -1, *bias.shape[1:]).swapaxes(1, 2)
        bias = bias.reshape(rows, heads, -1, length)
        source_bias = _bias(sources.segments[:, None] > 0)
        x = stack.enter(runs.to_list(embeddings), runs.to_list(runs.positions)[:, 0])
        written = []
        for block, kept, source in zip(stack.blocks, past, sources.kept, strict=True):
            x, kept = block.step(x, runs, kept, bias, source, source_bias)
            written.append(kept)
        return runs.to_grid(stack.leave(x, NO_DROPOUT)), written


def _run(
    stack: Stack,
    embeddings: States,
    positions: Int[Array, "#rows length"],
    bias: Float[Array, "#rows #heads length keys"],
    dropout: Dropout,
    context: Context | None = None,
    remat: bool = False,
) -> list[States]:
    x = dropout.hidden(stack.enter(embeddings, positions))
    states = []
    for block in stack.blocks:
        run = functools.partial(block, bias=bias, dropout=dropout, context=context)
        x = (jax.checkpoint(run) if remat else run)(x)
        states.append(x)
    return [*states[:-1], stack.leave(x, dropout)]


def _same_example(queries: Layout, keys: Layout) -> Bool[Array, "rows queries length"]:
    return queries.segments[:, :, None] == keys.segments[:, None]


def _bias(visible: Bool[Array, "rows queries length"]) -> Float[Array, "rows 1 queries length"]:
    return jnp.where(visible[:, None], 0.0, IMPOSSIBLE)
