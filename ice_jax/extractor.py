"""The inference API."""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import jax

from ice_jax import compilation
from ice_jax.config import TEACHERS
from ice_jax.decoding.generator import Generator
from ice_jax.errors import UserError
from ice_jax.model import Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document, Event, Relation
from ice_jax.tasks.events import EventTask

# Texts are sorted by length within runs of this many, which bounds both padding and memory.
_TEXTS_AT_ONCE = 1024


class Extractor:
    """Finds the causes and effects in texts, with a trained model."""

    def __init__(self, task: EventTask, generator: Generator, parameters: Parameters) -> None:
        self._task = task
        self._generator = generator
        self._parameters = parameters

    @classmethod
    def load(cls, model: str | Path, dtype: str = "auto") -> Self:
        """Open a model folder, a work folder or a Hugging Face repository.

        `dtype` is that of the products' operands: `auto`, `bfloat16` or `float32`.
        """
        compilation.enable_cache()
        loaded = Model.load(model, dtype)
        if loaded.training["stage"] in TEACHERS:
            raise UserError(f"{model} is a teacher, which needs the answers. Use its student.")
        parameters = jax.device_put(loaded.blueprint.for_inference(loaded.parameters))
        return cls(loaded.task, loaded.generator(), parameters)

    def extract(self, texts: str | Document | Iterable[str | Document]) -> list[Document]:
        """One document a text, in order. A document given keeps its `id` and `meta`."""
        return list(self.stream(texts))

    def stream(self, texts: str | Document | Iterable[str | Document]) -> Iterator[Document]:
        """Like `extract`, for more texts than memory should hold."""
        documents = map(_as_document, [texts] if isinstance(texts, str | Document) else texts)
        while chunk := list(itertools.islice(documents, _TEXTS_AT_ONCE)):
            yield from self._extract(chunk)

    def _extract(self, documents: Sequence[Document]) -> Iterator[Document]:
        texts = self._task.tokenizer([document.text for document in documents])
        windows = [self._task.windows(text) for text in texts]
        examples = [example for text_windows in windows for example, _ in text_windows]
        outputs = iter(self._generator(self._parameters, examples))
        for document, text_windows in zip(documents, windows, strict=True):
            found = [
                relation
                for _, window in text_windows
                for relation in self._task.relations(window, *next(outputs))
            ]
            yield dataclasses.replace(document, relations=_ranked(found))


def _as_document(text: str | Document) -> Document:
    if not isinstance(text, str | Document):
        raise UserError(f"A text must be a string or a Document, not {type(text).__name__}.")
    return Document(text) if isinstance(text, str) else text


def _ranked(relations: Iterable[Relation]) -> tuple[Relation, ...]:
    """Most probable first, and each statement once, however many windows or mentions made it."""
    best: dict[Hashable, Relation] = {}
    for relation in sorted(relations, key=lambda relation: -(relation.score or 0)):
        best.setdefault((_statement(relation.cause), _statement(relation.effect)), relation)
    return tuple(best.values())


def _statement(event: Event) -> Hashable:
    arguments = ((role, span.text) for role, spans in event.arguments.items() for span in spans)
    return event.type, frozenset(arguments)
