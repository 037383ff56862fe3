"""What training and extraction ask of a task, and what all tasks share."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ice_jax.config import Config
from ice_jax.data import units
from ice_jax.data.batching import Batch, Example
from ice_jax.data.tokenizing import Tokenized, Tokenizer
from ice_jax.data.windows import overlapping, tokenized
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.search import Generated
from ice_jax.records import Document, Relation, Span
from ice_jax.tasks.coverage import Coverage
from ice_jax.tasks.schema import Schema

# A window of fewer tokens is not divided, however much it holds.
_SMALLEST_DIVIDED = 16
# A text with more characters than this for each token of a window is not even tried in one.
_LONGEST_TOKEN = 100


class Batches(Protocol):
    steps_per_epoch: int

    def epoch(self, random: np.random.Generator) -> Iterator[Batch]: ...

    def examples(self) -> list[Batch]: ...  # A batch of each shape.


class Generate(Protocol):
    """One pass of a model over some examples. Every output begins with `prompt`."""

    def __call__(
        self, examples: Sequence[Example], prompt: Sequence[int] = ()
    ) -> list[Generated]: ...


class Found(NamedTuple):
    """What a model made of one window."""

    relations: list[Relation]
    out_of_room: bool = False  # Its output reached the greatest length, and may lack the rest.


class Task:
    """The translation between records and one kind of model's tokens."""

    learns_from_negatives: ClassVar[bool] = True
    # The labels of a relation that have no place in the text.
    unplaced_labels: ClassVar[int] = 0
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
        # What a text is split into. For `auto`, training replaces it with what the data shows.
        self.unit = "document" if config.task.unit == "auto" else config.task.unit
        # The most sentences in a window of a unit that is too long; 0 is any number.
        self.window_sentences = 0
        # The old tokens that each new one starts from, and the new ones' names by id.
        self.spellings: Sequence[Sequence[int]] = ()
        self.token_names: Mapping[int, str] = {}
        self.label_ids: Sequence[int] = (tokenizer.end_id,)
        self.markers: Sequence[tuple[int, int]] = ()

    def tokenize(self, texts: Sequence[str]) -> list[Tokenized]:
        return self.tokenizer(texts)

    def whole(self, text: str) -> Tokenized | None:
        """The text as one window, if it fits."""
        return self._wholes([text])[0]

    def windows(
        self, documents: Sequence[Document], labelled: bool = False
    ) -> Iterator[Iterable[Tokenized]]:
        """For each document, its units, in overlapping parts where one is too long.

        A text that has labels, or counts as `labelled`, is one window if it fits. The windows are
        made as they are taken, so take all of one document's before the next's.
        """
        wholes = self._wholes(
            [d.text if labelled or d.relations is not None else "" for d in documents]
        )
        stretches = [
            [] if whole else [(document.text, s) for s in units.stretches(document.text, self.unit)]
            for document, whole in zip(documents, wholes, strict=True)
        ]
        tokens = tokenized(itertools.chain.from_iterable(stretches), self.tokenize)
        limits = self.window_tokens, self.window_sentences
        for whole, own in zip(wholes, stretches, strict=True):
            parts = (overlapping(unit, *limits) for unit in itertools.islice(tokens, len(own)))
            yield [whole] if whole else itertools.chain.from_iterable(parts)

    def _wholes(self, texts: Sequence[str]) -> list[Tokenized | None]:
        tried = {
            number: (text, stretch)
            for number, text in enumerate(texts)
            if len(text) <= _LONGEST_TOKEN * self.window_tokens
            for stretch in units.stretches(text, "document")
        }
        tokens = zip(tried, tokenized(tried.values(), self.tokenize), strict=True)
        fitting = {number: own for number, own in tokens if 0 < len(own) <= self.window_tokens}
        return [fitting.get(number) for number in range(len(texts))]

    def divided(self, window: Tokenized) -> list[Tokenized]:
        """Smaller windows, for one with more relations than an output has room for."""
        if len(window) < _SMALLEST_DIVIDED:
            return []
        return list(overlapping(window, len(window) * 3 // 5))

    def constraint(self, model: str = "student") -> Constraint | None:
        return None

    @staticmethod
    def schema_of(documents: Sequence[Document]) -> Schema:
        """Refuses documents whose labels are not of this task's kind."""
        raise NotImplementedError

    def spans(self, relation: Relation) -> list[Span]:
        """The labels of a relation that stand in the text."""
        raise NotImplementedError

    def clipped(self, relation: Relation, window: Tokenized) -> Relation | None:
        """As much of a relation as the window shows, or None if that makes no relation."""
        raise NotImplementedError

    def capacity(self, window: Tokenized, relations: Sequence[Relation]) -> int:
        """How many of these relations, from the first on, one example has room for."""
        return len(relations)

    def example(
        self, window: Tokenized, relations: Sequence[Relation], models: Sequence[str]
    ) -> Example:
        """With an input for each of `models`, and the first one's target."""
        raise NotImplementedError

    def batches(
        self, documents: Sequence[Document], models: Sequence[str], row_multiple: int
    ) -> tuple[Batches, Coverage]:
        """Training batches with an input for each of `models`."""
        raise NotImplementedError

    def extract(self, windows: Sequence[Tokenized], generate: Generate) -> list[Found]:
        outputs = generate([self.example(window, (), ["student"]) for window in windows])
        return [
            Found(self.read(window, output), len(output.ids) >= self.max_target_tokens)
            for window, output in zip(windows, outputs, strict=True)
        ]

    def read(self, window: Tokenized, output: Generated) -> list[Relation]:
        """What a search found."""
        return list(self.relations(window, output.ids, output.log_probs))

    def relations(self, window: Tokenized, ids: Any, log_probs: Any) -> Iterator[Relation]:
        """What one output says."""
        raise NotImplementedError

    def unseen(self, teacher: str, relation: Relation) -> list[Hashable]:
        """The labels of a relation that a teacher is not shown."""
        raise NotImplementedError
