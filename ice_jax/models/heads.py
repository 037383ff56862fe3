"""Output heads: from the decoder's last states to a distribution over the next token."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from ice_jax.data.batching import Batch, SourceBatch
from ice_jax.models.backbone import Backbone, Shortlist
from ice_jax.models.layers import IMPOSSIBLE, Linear, unit_rms
from ice_jax.models.pretrained import Tensors
from ice_jax.models.products import matmul

# XLA may work a log-probability out twice, with kernels that round differently.
_TIE = 1e-5


class Text(NamedTuple):
    """The text's tokens alone, without the template: all that can be copied."""

    ids: Int[Array, "rows text"]
    segments: Int[Array, "rows text"]
    edges: Int[Array, "rows text"]
    positions: Int[Array, "rows text"]  # Each token's place in its own example's text.
    firsts: Int[Array, "rows text"]  # The column where its example first has the same token.
    states: Float[Array, "rows text width"]  # The encoder's, at one size for every backbone.

    @classmethod
    def of(
        cls, batch: Batch, source: SourceBatch, memory: Float[Array, "rows source width"]
    ) -> "Text":
        ids, segments = batch.text_ids, batch.text_segments
        together = segments[:, :, None] == segments[:, None]
        positions = jnp.arange(ids.shape[1]) - together.argmax(axis=-1)
        firsts = (together & (ids[:, :, None] == ids[:, None])).argmax(axis=-1)
        states = jax.vmap(lambda row, columns: row[columns])(memory, source.text_columns)
        return cls(ids, segments, batch.text_edges, positions, firsts, unit_rms(states))

    def visible_to(self, segments: Int[Array, "rows steps"]) -> Bool[Array, "rows steps text"]:
        return segments[:, :, None] == self.segments[:, None]


class Decoded(NamedTuple):
    input_ids: Int[Array, "rows steps"]
    segments: Int[Array, "rows steps"]
    states: Float[Array, "rows steps width"]  # The decoder's last.


class Distribution(NamedTuple):
    """Log-probabilities over columns, and the token that each column stands for."""

    log_probs: Float[Array, "rows steps columns"]
    ids: Int[Array, "#rows #steps columns"]

    def best_ids(self) -> Int[Array, "rows steps"]:
        """Two plain reductions, which a CPU vectorises as it does not `argmax`."""
        best = self.log_probs >= self.log_probs.max(axis=-1, keepdims=True) - _TIE
        return jnp.where(best, self.ids.astype(jnp.float32), 0).max(axis=-1).astype(jnp.int32)


class Head(nnx.Module):
    """`label_ids` are what a target holds besides the text's tokens: markers, types, the end."""

    def __init__(self, label_ids: Sequence[int], width: int, dtype: str) -> None:
        self.label_ids = tuple(label_ids)

    def initial_tensors(self, embedding: Float[np.ndarray, "vocabulary width"]) -> Tensors:
        """Starting values for the head's own parameters, which no pretrained checkpoint has."""
        return {}

    def narrowed(self) -> "Head":
        """The head to use when nothing but labels and the text's tokens may be written."""
        return self

    def prepare(self, backbone: Backbone, text: Text) -> Text:
        """The text as this head reads it at every step of decoding."""
        return text

    def embed(
        self,
        backbone: Backbone,
        ids: Int[Array, "rows steps"],
        segments: Int[Array, "rows steps"],
        text: Text,
    ) -> Float[Array, "rows steps width"]:
        """The decoder's input after each of these outputs."""
        return backbone.embed(ids)

    def __call__(self, backbone: Backbone, decoded: Decoded, text: Text) -> Distribution:
        raise NotImplementedError

    def columns(self, text: Text) -> Int[Array, "rows labels+text"]:
        """The column of the distribution that holds each label, then each token of the text."""
        raise NotImplementedError

    def _label_and_text_ids(self, text: Text) -> Int[Array, "rows labels+text"]:
        labels = jnp.tile(jnp.array(self.label_ids, jnp.int32), (len(text.ids), 1))
        return jnp.concatenate([labels, text.ids], axis=1)


class VocabularyHead(Head):
    """The papers' output layer: a softmax over the whole vocabulary."""

    def __call__(self, backbone: Backbone, decoded: Decoded, text: Text) -> Distribution:
        logits = backbone.logits(decoded.states)
        return Distribution(jax.nn.log_softmax(logits), jnp.arange(logits.shape[-1])[None, None])

    def narrowed(self) -> Head:
        return _ShortlistHead(self.label_ids, 0, "")

    def prepare(self, backbone: Backbone, text: Text) -> Text:
        return text._replace(states=text.states[..., :0])


class _ShortlistHead(Head):
    """The vocabulary head's logits for the labels and the text, which a constraint normalises."""

    def prepare(self, backbone: Backbone, text: Text) -> Text:
        return text._replace(states=backbone.shortlist(text.ids).weights)

    def __call__(self, backbone: Backbone, decoded: Decoded, text: Text) -> Distribution:
        rows, steps, width = decoded.states.shape
        labels = backbone.shortlist(jnp.array([self.label_ids]))
        logits = [
            backbone.logits(decoded.states.reshape(1, -1, width), labels).reshape(rows, steps, -1),
            backbone.logits(decoded.states, Shortlist(text.ids, text.states)),
        ]
        ids = self._label_and_text_ids(text)
        return Distribution(jnp.concatenate(logits, axis=-1), ids[:, None])

    def columns(self, text: Text) -> Int[Array, "rows labels+text"]:
        ids = self._label_and_text_ids(text)
        return (ids[:, :, None] == ids[:, None]).argmax(axis=-1)


class CopyHead(Head):
    """One softmax over the labels and the text's positions.

    A position is scored by its own encoder state and by that of the token before it. The second
    term makes "go on from the token just written" a plain similarity, which needs little learning.
    """

    def __init__(self, label_ids: Sequence[int], width: int, dtype: str) -> None:
        super().__init__(label_ids, width, dtype)
        self.labels = Linear(width, len(label_ids), dtype)
        self.here = Linear(width, width, dtype)
        self.before = Linear(width, width, dtype)

    def initial_tensors(self, embedding: Float[np.ndarray, "vocabulary width"]) -> Tensors:
        width = embedding.shape[1]
        labels = embedding[list(self.label_ids)]
        return {
            "head.labels.weight": labels / np.linalg.norm(labels, axis=1, keepdims=True),
            "head.labels.bias": np.zeros(len(labels)),
            "head.here.weight": np.zeros((width, width)),
            "head.here.bias": np.zeros(width),
            "head.before.weight": np.eye(width) / 4,
            "head.before.bias": np.zeros(width),
        }

    def __call__(self, backbone: Backbone, decoded: Decoded, text: Text) -> Distribution:
        """Positions that hold the same token are summed into the first of them."""
        visible = text.visible_to(decoded.segments)
        # Backbones differ a hundredfold in the size of their states.
        states = unit_rms(decoded.states)
        positions = jnp.where(visible, self._position_scores(states, text), IMPOSSIBLE)
        log_probs = jax.nn.log_softmax(jnp.concatenate([self.labels(states), positions], axis=-1))
        labels, positions = jnp.split(log_probs, [len(self.label_ids)], axis=-1)
        first = text.firsts == jnp.arange(text.ids.shape[1])
        merged = jnp.log(jax.vmap(_summed_into)(text.firsts, jnp.exp(positions)) + 1e-30)
        merged = jnp.where(first[:, None] & visible, merged, IMPOSSIBLE)
        log_probs = jnp.concatenate([labels, merged], axis=-1)
        return Distribution(log_probs, self._label_and_text_ids(text)[:, None])

    def columns(self, text: Text) -> Int[Array, "rows labels+text"]:
        count = len(self.label_ids)
        labels = jnp.tile(jnp.arange(count), (len(text.ids), 1))
        return jnp.concatenate([labels, count + text.firsts], axis=1)

    def _position_scores(
        self, states: Float[Array, "rows steps width"], text: Text
    ) -> Float[Array, "rows steps text"]:
        keys = text.states
        queries = jnp.concatenate([self.here(states), self.before(states)], axis=1)
        # This way round, a CPU does not transpose the keys for one step's two queries.
        scores = matmul(keys, queries, "float32", transpose_b=True).mT * keys.shape[-1] ** -0.5
        here, before = jnp.split(scores, 2, axis=1)
        continues = _shifted(text.segments) == text.segments
        return here + jnp.where(continues[:, None], _shifted(before), 0)


def _summed_into(
    columns: Int[Array, " text"], x: Float[Array, "steps text"]
) -> Float[Array, "steps text"]:
    return jnp.zeros_like(x).at[:, columns].add(x)


def _shifted(x: Array) -> Array:
    """Each element of the last axis moved one place on, with a zero in front."""
    return jnp.concatenate([jnp.zeros_like(x[..., :1]), x[..., :-1]], axis=-1)
