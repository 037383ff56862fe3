"""Cause, effect and signal spans in one pass, by pointing at their first and last words."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ice_jax.data.batching import ENDS_WORD, STARTS_WORD, Example, Source
from ice_jax.data.packing import Packing
from ice_jax.data.tokenizing import Tokenized
from ice_jax.decoding.constraints import Constraint
from ice_jax.decoding.pointing import PointerRules
from ice_jax.decoding.search import Generated
from ice_jax.models.pointers import NO_MORE_SIGNAL, Role, pointer, position_of
from ice_jax.records import Document, Event, Relation, Span
from ice_jax.tasks.schema import Schema, relations_with
from ice_jax.tasks.task import Batches, Coverage, Generate, Task

# The tokens of a relation's cause, its effect, then each piece of its signal.
Runs = list[slice]


class SpanTask(Task):
    """What the tasks whose labels are spans share."""

    @staticmethod
    def schema_of(documents: Sequence[Document]) -> Schema:
        relations_with("span", documents)
        return Schema((), ())

    def located(
        self, documents: Sequence[Document]
    ) -> tuple[list[tuple[Tokenized, list[Runs]]], Coverage]:
        """Each text, cut to one window, with those of its relations that the window holds."""
        coverage, located = Coverage(texts=len(documents)), []
        for document, whole in zip(
            documents, self.tokenize([d.text for d in documents]), strict=True
        ):
            text = whole[: self.window_tokens]
            relations = [self._runs(whole, r, coverage) for r in document.relations or ()]
            kept = [runs for runs in relations if runs]
            coverage.texts_cut += len(text) < len(whole)
            # A text that lost all of its relations would teach that it has none.
            if kept or not relations:
                located.append((text, kept))
        return located, coverage

    def _runs(self, whole: Tokenized, relation: Relation, coverage: Coverage) -> Runs:
        pieces = sorted(relation.signal or (), key=lambda span: span.start)
        spans = [span for span in (relation.cause.span, relation.effect.span, *pieces) if span]
        found = [whole.covering(span) for span in spans]
        held = [run if run and run.stop <= self.window_tokens else None for run in found]
        runs = [run for run in held if run] if all(held[:2]) else []
        coverage.labels += len(spans)
        coverage.labels_lost += len(spans) - len(runs)
        coverage.labels_widened += sum(whole.span(run) not in spans for run in runs)
        return runs


class PointerTask(SpanTask):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.window_tokens = min(self.config.task.max_text_tokens, self.room)
        # A relation with a signal takes 7 steps, and seldom fewer than 14 tokens of text.
        self.max_target_tokens = max(32, self.window_tokens // 2, 9 * self.config.decode.relations)

    def tokenize(self, texts: Sequence[str]) -> list[Tokenized]:
        return self.tokenizer.by_word(texts)

    def constraint(self) -> Constraint:
        return PointerRules(self.config.decode.relations)

    def batches(
        self, documents: Sequence[Document], models: Sequence[str], row_multiple: int
    ) -> tuple[Batches, Coverage]:
        located, coverage = self.located(documents)
        examples = [self.example(text, relations) for text, relations in located]
        return Packing(examples, self.config.train.batch_size, row_multiple), coverage

    def example(self, text: Tokenized, relations: Sequence[Runs] = ()) -> Example:
        target = []
        for runs in sorted(relations, key=_text_order):
            for number, run in enumerate(runs):
                role = min(2 * number, Role.SIGNAL_START)
                target += [pointer(role, run.start), pointer(role + 1, run.stop - 1)]
            target.append(NO_MORE_SIGNAL)
        ids, prefix, end = text.ids.tolist(), self.tokenizer.prefix, self.tokenizer.end_id
        source = Source([*prefix, *ids, end], len(prefix))
        return Example(ids, (source,), [*target, end], edges=_edges(text))

    def extract(self, windows: Sequence[Tokenized], generate: Generate) -> list[list[Relation]]:
        outputs = generate([self.example(window) for window in windows])
        return [list(_relations(*pair)) for pair in zip(windows, outputs, strict=True)]


def span_relation(spans: Sequence[Span | None], score: float) -> Relation | None:
    """From a cause, an effect and a signal's pieces; None if either of the first two is missing."""
    if len(spans) < 2 or not all(spans[:2]):
        return None
    signal = tuple(filter(None, spans[2:]))
    return Relation(Event(span=spans[0]), Event(span=spans[1]), signal, score)


def _relations(text: Tokenized, output: Generated) -> Iterator[Relation]:
    cuts = np.flatnonzero(output.ids == NO_MORE_SIGNAL) + 1
    for ids, log_probs in zip(*(np.split(np.asarray(x), cuts) for x in output), strict=True):
        positions = position_of(ids[ids != NO_MORE_SIGNAL])
        pairs = zip(positions[::2], positions[1::2], strict=False)
        spans = [text.span(slice(first, last + 1)) for first, last in pairs]
        if relation := span_relation(spans, math.exp(log_probs.sum())):
            yield relation


def _edges(text: Tokenized) -> list[int]:
    """A word's tokens all have the word's offsets."""
    changes = np.diff(text.offsets[:, 0], prepend=-1, append=-1) != 0
    return (changes[:-1] * STARTS_WORD + changes[1:] * ENDS_WORD).tolist()


def _text_order(runs: Runs) -> list[tuple[int, int]]:
    return sorted((run.start, run.stop) for run in runs[:2])
