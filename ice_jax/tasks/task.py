"""What training and extraction ask of a task, and what all tasks share."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import ClassVar, Protocol

import numpy as np

from ice_jax.config import Config
from ice_jax.data.batching import Batch, Example
from ice_jax.data.tokenizing import Tokenized, Tokenizer
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.search import Generated
from ice_jax.records import Document, Relation
from ice_jax.tasks.schema import Schema


@dataclasses.dataclass
class Coverage:
    """What of a data set's labels did not reach the examples made from it."""

    texts: int = 0
    texts_cut: int = 0
    labels: int = 0
    labels_lost: int = 0
    labels_widened: int = 0  # Spans that begin or end inside what the model takes as a unit.

    def __str__(self) -> str:
        return (
            f"{self.texts_cut} of {self.texts} texts cut; {self.labels_lost} of {self.labels} "
            f"labels lost, {self.labels_widened} widened"
        )


class Batches(Protocol):
    steps_per_epoch: int

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]: ...


class Generate(Protocol):
    """One pass of a model over some examples. Every output begins with `prompt`."""

    def __call__(
        self, examples: Sequence[Example], prompt: Sequence[int] = ()
    ) -> list[Generated]: ...


class Task:
    """The translation between records and one kind of model's tokens."""

    learns_from_negatives: ClassVar[bool] = True
    # Set by each task: the most tokens of text that one input holds, and of one output.
    window_tokens: int
    max_target_tokens: int

    def __init__(
        self, schema: Schema, tokenizer: Tokenizer, config: Config, first_id: int, positions: int
    ) -> None:
        """New tokens are numbered from `first_id`; the backbone reads `positions` tokens."""
        self.schema = schema
        self.tokenizer = tokenizer
        self.config = config
        self.first_id = first_id
        self.room = positions - len(tokenizer.prefix) - 1  # After the prefix and an end token.
        # The old tokens that each new one starts from.
        self.spellings: Sequence[Sequence[int]] = ()
        self.label_ids: Sequence[int] = (tokenizer.end_id,)
        self.markers: Sequence[tuple[int, int]] = ()

    @staticmethod
    def schema_of(documents: Sequence[Document]) -> Schema:
        """Refuses documents whose labels are not of this task's kind."""
        raise NotImplementedError

    def batches(
        self, documents: Sequence[Document], models: Sequence[str], row_multiple: int
    ) -> tuple[Batches, Coverage]:
        """Training batches with an input for each of `models`."""
        raise NotImplementedError

    def extract(self, windows: Sequence[Tokenized], generate: Generate) -> list[list[Relation]]:
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[Tokenized]:
        return self.tokenizer(texts)

    def constraint(self) -> Constraint | None:
        return None
