"""The layers that BART and T5 share.

Modules are built with shapes only; `network.py` gives them values. Matrices are stored as
[outputs, inputs], as in the checkpoints.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from ice_jax import sharding
from ice_jax.models.caching import Kept, Runs
from ice_jax.models.dropout import NO_DROPOUT, Dropout
from ice_jax.models.products import matmul

# Finite, so that a row with nothing to attend to gives numbers and not NaN.
IMPOSSIBLE = -1e9

ACTIVATIONS = {
    # Written with erf because jax.nn.gelu's exact form goes through the slower erfc.
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x / math.sqrt(2))),
    "gelu_new": jax.nn.gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}


@dataclasses.dataclass(frozen=True)
class BlockSpec:
    """What a stack's blocks look like."""

    width: int
    heads: int
    head_width: int
    inner_width: int
    activation: str
    gated: bool
    inner_dropout: bool
    biases: bool
    attention_scale: float
    norm_first: bool
    norm_epsilon: float
    dtype: str


def parameter(*shape: int) -> nnx.Param:
    return nnx.Param(jax.ShapeDtypeStruct(shape, jnp.float32))


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, dtype: str, bias: bool = True) -> None:
        self.weight = parameter(outputs, inputs)
        self.bias = parameter(outputs) if bias else None
        self.dtype = dtype

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        y = project(x, self.weight[...], self.dtype)
        return y if self.bias is None else y + self.bias[...]


def project(
    x: Float[Array, "*batch inputs"], weight: Float[Array, "outputs inputs"], dtype: str
) -> Float[Array, "*batch outputs"]:
    flat = similarities(sharding.by_rows(x.reshape(-1, x.shape[-1])), weight, dtype)
    return sharding.by_rows(flat).reshape(*x.shape[:-1], -1)


def similarities(
    a: Float[Array, "*batch m width"], b: Float[Array, "*batch n width"], dtype: str
) -> Float[Array, "*batch m n"]:
    if a.shape[-2] == 1 and dtype != "float32":
        # A CPU takes ten times as long over one narrow row as over two.
        return similarities(jnp.concatenate([a, a], axis=-2), b, dtype)[..., :1, :]
    return matmul(a, b, dtype, transpose_b=True)


def unit_rms(
    x: Float[Array, "*batch width"], epsilon: float = 1e-6
) -> Float[Array, "*batch width"]:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + epsilon)


class Norm(nnx.Module):
    """Layer normalisation; without biases, T5's kind, which does not centre either."""

    def __init__(self, spec: BlockSpec) -> None:
        self.weight = parameter(spec.width)
        self.bias = parameter(spec.width) if spec.biases else None
        self.epsilon = spec.norm_epsilon

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        if self.bias is None:
            return unit_rms(x, self.epsilon) * self.weight[...]
        centred = x - x.mean(axis=-1, keepdims=True)
        return unit_rms(centred, self.epsilon) * self.weight[...] + self.bias[...]


class Attention(nnx.Module):
    def __init__(self, spec: BlockSpec) -> None:
        inner = spec.heads * spec.head_width
        self.query = Linear(spec.width, inner, spec.dtype, spec.biases)
        self.key = Linear(spec.width, inner, spec.dtype, spec.biases)
        self.value = Linear(spec.width, inner, spec.dtype, spec.biases)
        self.output = Linear(inner, spec.width, spec.dtype, spec.biases)
        self.spec = spec

    def keys_values(
        self, x: Float[Array, "*batch width"]
    ) -> tuple[Float[Array, "*batch heads head_width"], Float[Array, "*batch heads head_width"]]:
        return self._split_heads(self.key(x)), self._split_heads(self.value(x))

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        attended: Float[Array, "rows length width"],
        bias: Float[Array, "rows #heads queries length"],
        dropout: Dropout,
    ) -> Float[Array, "rows queries width"]:
        keys, values = (part.swapaxes(1, 2) for part in self.keys_values(attended))
        queries = self._split_heads(self.query(x) * self.spec.attention_scale).swapaxes(1, 2)
        scores = matmul(queries, keys, self.spec.dtype, transpose_b=True) + bias
        mixed = matmul(dropout.attention(_softmax(scores)), values, self.spec.dtype)
        return self.output(mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1))

    def step(
        self,
        x: Float[Array, "tokens width"],
        kept: Kept,
        bias: Float[Array, "rows #heads #queries length"],
        runs: Runs,
    ) -> Float[Array, "tokens width"]:
        """Where `kept` has fewer rows than there are sequences, neighbours share a row."""
        queries = runs.to_grid(self.query(x) * self.spec.attention_scale)
        queries = self._split_heads(queries.reshape(len(kept.keys), -1, queries.shape[-1]))
        scores = matmul(queries.swapaxes(1, 2), kept.keys, kept.keys.dtype.name) + bias
        mixed = matmul(_softmax(scores), kept.values, kept.values.dtype.name)
        return self.output(runs.to_list(mixed.swapaxes(1, 2)))

    def _split_heads(
        self, x: Float[Array, "*batch inner"]
    ) -> Float[Array, "*batch heads head_width"]:
        return x.reshape(*x.shape[:-1], self.spec.heads, -1)


@jax.custom_jvp
def _softmax(scores: Float[Array, "*batch length"]) -> Float[Array, "*batch length"]:
    return jax.nn.softmax(scores)


@_softmax.defjvp
def _softmax_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Keeps the result alone for the backward pass, where JAX would keep the exponentials too."""
    weights, (tangent,) = _softmax(*primals), tangents
    return weights, weights * (tangent - (weights * tangent).sum(axis=-1, keepdims=True))


class FeedForward(nnx.Module):
    def __init__(self, spec: BlockSpec) -> None:
        if spec.gated:
            self.gate = Linear(spec.width, spec.inner_width, spec.dtype, spec.biases)
            self.gated = Linear(spec.width, spec.inner_width, spec.dtype, spec.biases)
        else:
            self.up = Linear(spec.width, spec.inner_width, spec.dtype, spec.biases)
        self.down = Linear(spec.inner_width, spec.width, spec.dtype, spec.biases)
        self.spec = spec

    def __call__(
        self, x: Float[Array, "*batch width"], dropout: Dropout
    ) -> Float[Array, "*batch width"]:
        activate = ACTIVATIONS[self.spec.activation]
        inner = activate(self.gate(x)) * self.gated(x) if self.spec.gated else activate(self.up(x))
        return self.down(dropout.hidden(inner) if self.spec.inner_dropout else inner)


class Context(NamedTuple):
    """What a decoder sees of the encoder."""

    memory: Float[Array, "rows length width"]
    bias: Float[Array, "rows 1 queries length"]


class Block(nnx.Module):
    """Self-attention, in a decoder cross-attention, then a feed-forward layer."""

    def __init__(self, spec: BlockSpec, decoder: bool) -> None:
        self.attention = Attention(spec)
        self.attention_norm = Norm(spec)
        if decoder:
            self.cross = Attention(spec)
            self.cross_norm = Norm(spec)
        self.feed_forward = FeedForward(spec)
        self.feed_forward_norm = Norm(spec)
        self.norm_first = spec.norm_first

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        bias: Float[Array, "rows #heads queries length"],
        dropout: Dropout,
        context: Context | None = None,
    ) -> Float[Array, "rows queries width"]:
        inputs = self._enter(self.attention_norm, x)
        change = self.attention(inputs, inputs, bias, dropout)
        x = self._leave(self.attention_norm, x + dropout.hidden(change))
        if context is not None:
            change = self.cross(self._enter(self.cross_norm, x), *context, dropout)
            x = self._leave(self.cross_norm, x + dropout.hidden(change))
        return self._fed_forward(x, dropout)

    def step(
        self,
        x: Float[Array, "tokens width"],
        runs: Runs,
        past: Kept,
        past_bias: Float[Array, "rows #heads queries steps"],
        source: Kept,
        source_bias: Float[Array, "rows 1 1 source"],
    ) -> tuple[Float[Array, "tokens width"], Kept]:
        """A decoder block on a few more tokens, which are added to `past`."""
        inputs = self._enter(self.attention_norm, x)
        past = past.written(*self.attention.keys_values(inputs), runs)
        x = self._leave(self.attention_norm, x + self.attention.step(inputs, past, past_bias, runs))
        change = self.cross.step(self._enter(self.cross_norm, x), source, source_bias, runs)
        return self._fed_forward(self._leave(self.cross_norm, x + change), NO_DROPOUT), past

    def _fed_forward(self, x: Float[Array, "*shape"], dropout: Dropout) -> Float[Array, "*shape"]:
        change = self.feed_forward(self._enter(self.feed_forward_norm, x), dropout)
        return self._leave(self.feed_forward_norm, x + dropout.hidden(change))

    def _enter(self, norm: Norm, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return norm(x) if self.norm_first else x

    def _leave(self, norm: Norm, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return x if self.norm_first else norm(x)
