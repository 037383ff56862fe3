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
from jaxtyping import Array, Float, Int

from ice_jax.models.dropout import Dropout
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


class KeysValues(NamedTuple):
    keys: Float[Array, "rows heads length head_width"]
    values: Float[Array, "rows heads length head_width"]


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
    flat = matmul(x.reshape(-1, x.shape[-1]), weight, dtype, transpose_b=True)
    return flat.reshape(*x.shape[:-1], -1)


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

    def keys_values(self, x: Float[Array, "rows length width"]) -> KeysValues:
        return KeysValues(self._split_heads(self.key(x)), self._split_heads(self.value(x)))

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        attended: KeysValues,
        bias: Float[Array, "rows #heads queries length"],
        dropout: Dropout,
    ) -> Float[Array, "rows queries width"]:
        # For a lone query, rounding the whole cache would cost more than the product saves.
        dtype = "float32" if x.shape[1] == 1 else self.spec.dtype
        queries = self._split_heads(self.query(x) * self.spec.attention_scale)
        scores = matmul(queries, attended.keys, dtype, transpose_b=True) + bias
        mixed = matmul(dropout.attention(_softmax(scores)), attended.values, dtype)
        return self.output(mixed.swapaxes(1, 2).reshape(*x.shape[:2], -1))

    def _split_heads(
        self, x: Float[Array, "rows length inner"]
    ) -> Float[Array, "rows heads length head_width"]:
        return x.reshape(*x.shape[:2], self.spec.heads, -1).swapaxes(1, 2)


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
        self, x: Float[Array, "rows length width"], dropout: Dropout
    ) -> Float[Array, "rows length width"]:
        activate = ACTIVATIONS[self.spec.activation]
        inner = activate(self.gate(x)) * self.gated(x) if self.spec.gated else activate(self.up(x))
        return self.down(dropout.hidden(inner) if self.spec.inner_dropout else inner)


class Context(NamedTuple):
    """What one decoder block sees of the encoder."""

    attended: KeysValues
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
        past: tuple[KeysValues, Int[Array, ""]] | None = None,
    ) -> tuple[Float[Array, "rows queries width"], KeysValues]:
        """With `past`, a cache and an index, the new keys and values are written into it there."""
        inputs = self._enter(self.attention_norm, x)
        attended = self.attention.keys_values(inputs)
        if past is not None:
            cache, index = past
            attended = jax.tree.map(
                lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, index, axis=2),
                cache,
                attended,
            )
        change = self.attention(inputs, attended, bias, dropout)
        x = self._leave(self.attention_norm, x + dropout.hidden(change))
        if context is not None:
            change = self.cross(self._enter(self.cross_norm, x), *context, dropout)
            x = self._leave(self.cross_norm, x + dropout.hidden(change))
        change = self.feed_forward(self._enter(self.feed_forward_norm, x), dropout)
        return self._leave(self.feed_forward_norm, x + dropout.hidden(change)), attended

    def _enter(self, norm: Norm, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return norm(x) if self.norm_first else x

    def _leave(self, norm: Norm, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return x if self.norm_first else norm(x)
