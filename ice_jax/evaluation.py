"""Dev predictions and scores for the models of a run."""

import dataclasses
from collections.abc import Sequence

from ice_jax import metrics
from ice_jax.config import TEACHERS
from ice_jax.extractor import Extractor
from ice_jax.metrics import counts
from ice_jax.model import Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document
from ice_jax.tasks.schema import Slot


class Evaluator:
    """One compiled decoder serves every stage, since they differ only in weights and input."""

    def __init__(self, model: Model, dev: Sequence[Document]) -> None:
        self._task = model.task
        self._generator = model.generator()
        self._dev = dev

    def evaluate(self, stage: str, parameters: Parameters) -> tuple[list[Document], metrics.Scores]:
        """A teacher is shown its part of the answers, so `unseen_slots` is its fair score."""
        if stage in TEACHERS:
            predictions = self._prompted(stage, parameters)
        else:
            predictions = Extractor(self._task, self._generator, parameters).extract(self._dev)
        # By position: a run's ids need not be unique.
        gold = [dataclasses.replace(document, id=None) for document in self._dev]
        scores = metrics.score(gold, predictions)
        if stage in TEACHERS:
            scores["unseen_slots"] = self._unseen_slots(stage, predictions)
        return predictions, scores

    def student_on_unseen_slots(
        self, teachers: Sequence[str], parameters: Parameters
    ) -> dict[str, dict[str, float]]:
        """The student's score on what each teacher is not shown, from the same cut of each text."""
        predictions = self._prompted("student", parameters) if teachers else []
        return {teacher: self._unseen_slots(teacher, predictions) for teacher in teachers}

    def selection_score(self, scores: metrics.Scores) -> float:
        """The F1 by which a stage's best weights are chosen."""
        names = ("unseen_slots", "ece" if self._task.schema.roles else "cet")
        return next(scores[name]["f1"] for name in names if name in scores)

    def _prompted(self, stage: str, parameters: Parameters) -> list[Document]:
        examples, texts, _ = self._task.examples(self._dev, [stage])
        outputs = self._generator(parameters, examples)
        return [
            dataclasses.replace(document, relations=tuple(self._task.relations(text, *output)))
            for document, text, output in zip(self._dev, texts, outputs, strict=True)
        ]

    def _unseen_slots(self, teacher: str, predictions: Sequence[Document]) -> dict[str, float]:
        schema = self._task.schema
        slots = [slot for slot in schema.slots if slot not in schema.shown_to(teacher)]
        return counts.total(
            counts.compare_multisets(_values(gold, slots), _values(predicted, slots))
            for gold, predicted in zip(self._dev, predictions, strict=True)
        ).percentages()


def _values(document: Document, slots: Sequence[Slot]) -> list[tuple[Slot, str]]:
    relations = document.relations or ()
    return [(slot, value) for r in relations for slot in slots for value in slot.values(r)]
