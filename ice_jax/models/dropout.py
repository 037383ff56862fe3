"""Dropout whose random numbers cost next to nothing."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


class Dropout:
    """The dropout of one forward pass. Without a key it changes nothing.

    Each call draws one seed from the key and hashes it with every element's index. That is some
    twenty times faster on a CPU than a Threefry draw for each element, and the mask does not
    depend on how the array is sharded.
    """

    def __init__(
        self, key: PRNGKeyArray | None = None, hidden_rate: float = 0.0, attention_rate: float = 0.0
    ) -> None:
        self._seed = None if key is None else jax.random.bits(key, (), jnp.uint32)
        self._hidden_rate = hidden_rate
        self._attention_rate = attention_rate
        self._calls = 0

    def hidden(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self._drop(x, self._hidden_rate)

    def attention(self, x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self._drop(x, self._attention_rate)

    def _drop(self, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
        if self._seed is None or rate == 0:
            return x
        self._calls += 1
        index = jnp.arange(math.prod(x.shape), dtype=jnp.uint32).reshape(x.shape)
        bits = _scramble(index + _scramble(self._seed + jnp.uint32(self._calls)))
        return jnp.where(bits >= jnp.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)


def _scramble(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """A bijection in which every input bit affects every output bit (MurmurHash3's constants)."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


NO_DROPOUT = Dropout()
