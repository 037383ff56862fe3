"""Predictions and scores for the models of a run."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ice_jax import metrics
from ice_jax.config import TEACHERS
from ice_jax.extractor import Extractor
from ice_jax.metrics import counts
from ice_jax.model import Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document
from ice_jax.tasks.events import EventTask
from ice_jax.tasks.schema import Slot
from ice_jax.tasks.spans import PointerTask
from ice_jax.tasks.triplets import TripletTask
from ice_jax.training.objective import Objective

# The T5 paper's protocol.
_FORCED_RELATIONS = 4


class Evaluator:
    """One compiled decoder serves every stage, since they differ only in weights and input."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._task = model.task
        self._generator = model.generator()

    def evaluate(
        self, stage: str, parameters: Parameters, gold: Sequence[Document]
    ) -> tuple[list[Document], metrics.Scores]:
        """A teacher is shown its part of the answers, so `unseen_slots` is its fair score."""
        if stage not in TEACHERS:
            predictions = Extractor(self._task, self._generator, parameters).extract(gold)
            return predictions, metrics.score(_by_position(gold), predictions)
        predictions = self._prompted(stage, parameters, gold)
        unseen = self._unseen_slots(stage, gold, predictions)
        return predictions, metrics.score(_by_position(gold), predictions) | {
            "unseen_slots": unseen
        }

    def selection_score(self, scores: metrics.Scores) -> float:
        """The F1 by which a stage's best weights are chosen."""
        typed = "ece" if self._task.schema.roles else "cet"
        own = typed if isinstance(self._task, EventTask) else "strict"
        names = "unseen_slots", self._model.config.train.select_by, own
        return next(scores[name]["f1"] for name in names if name in scores)

    def student_on_unseen_slots(
        self, teachers: Sequence[str], parameters: Parameters, gold: Sequence[Document]
    ) -> metrics.Scores:
        """The student's score on what each teacher is not shown, from the same cut of each text."""
        predictions = self._prompted("student", parameters, gold)
        return {teacher: self._unseen_slots(teacher, gold, predictions) for teacher in teachers}

    def span_report(
        self,
        folder: Path,
        parameters: Parameters,
        gold: Sequence[Document],
        predictions: Sequence[Document],
    ) -> dict[str, Any]:
        """The T5 paper's further figures, as far as they apply to the model in `folder`."""
        gold, config = _by_position(gold), self._model.config
        report: dict[str, Any] = {"dev_breakdown": metrics.span_breakdown(gold, predictions)}
        if isinstance(self._task, PointerTask):
            forced = Extractor.load(folder, config.model.dtype, _FORCED_RELATIONS).extract(gold)
            report["dev_forced"] = metrics.score(gold, forced)
        if isinstance(self._task, TripletTask):
            generate = functools.partial(self._generator, parameters)
            report["empty_signal_accuracy"] = self._task.empty_signal_accuracy(gold, generate)
            report["cross_entropy"] = self._cross_entropy(parameters, gold)
        return report

    def _cross_entropy(self, parameters: Parameters, gold: Sequence[Document]) -> float:
        config = self._model.config
        objective = Objective(self._model.blueprint, (), config.train, config.distill)
        loss_of = jax.jit(lambda given, batch: objective(given, (), batch, None)[0])
        batches, _ = self._task.batches(gold, ["student"], 1)
        losses = [float(loss_of(parameters, b)) for b in batches.epoch(np.random.default_rng(0))]
        size, sentences = config.train.batch_size, sum(bool(d.relations) for d in gold)
        sizes = [min(size, sentences - size * number) for number in range(len(losses))]
        return float(np.average(losses, weights=sizes))

    def _prompted(
        self, stage: str, parameters: Parameters, gold: Sequence[Document]
    ) -> list[Document]:
        assert isinstance(self._task, EventTask), "only ICE has teachers"
        examples, texts, _ = self._task.examples(gold, [stage])
        outputs = self._generator(parameters, examples)
        return [
            dataclasses.replace(document, relations=tuple(self._task.relations(text, *output)))
            for document, text, output in zip(gold, texts, outputs, strict=True)
        ]

    def _unseen_slots(
        self, teacher: str, gold: Sequence[Document], predictions: Sequence[Document]
    ) -> dict[str, float]:
        schema = self._task.schema
        slots = [slot for slot in schema.slots if slot not in schema.shown_to(teacher)]
        return counts.total(
            counts.compare_multisets(_values(wanted, slots), _values(given, slots))
            for wanted, given in zip(gold, predictions, strict=True)
        ).percentages()


def _by_position(gold: Sequence[Document]) -> list[Document]:
    """Without ids, which need not be unique for training."""
    return [dataclasses.replace(document, id=None) for document in gold]


def _values(document: Document, slots: Sequence[Slot]) -> list[tuple[Slot, str]]:
    relations = document.relations or ()
    return [(slot, value) for r in relations for slot in slots for value in slot.values(r)]
