"""Predictions and scores for the models of a run."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ice_jax import hosts, metrics, sharding
from ice_jax.config import TEACHERS
from ice_jax.data.batching import Example
from ice_jax.decoding.search import Generated
from ice_jax.extractor import Extractor
from ice_jax.metrics import counts
from ice_jax.model import Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document
from ice_jax.tasks import merging
from ice_jax.tasks.events import FIRST_STAGE, EventTask
from ice_jax.tasks.labelling import labelled_windows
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
        self._first_stage = functools.cache(lambda: model.generator(FIRST_STAGE))

    def evaluate(
        self,
        stage: str,
        parameters: Parameters,
        gold: Sequence[Document],
        second_stage: Parameters | None = None,
    ) -> tuple[list[Document], metrics.Scores]:
        """A teacher is shown its part of the answers, so `unseen_slots` is its fair score."""
        parameters = self._whole(parameters)
        if stage not in TEACHERS:
            predictions = hosts.shared(self._extractor(parameters, second_stage).extract, gold)
            return predictions, metrics.score(by_position(gold), predictions)
        predictions = self._prompted(stage, parameters, gold)
        unseen = {"unseen_slots": self._unseen_slots(stage, gold, predictions)}
        return predictions, metrics.score(by_position(gold), predictions) | unseen

    def selection_score(self, scores: metrics.Scores) -> float:
        """The F1 by which a stage's best weights are chosen."""
        typed = "ece" if self._task.schema.roles else "cet"
        own = typed if isinstance(self._task, EventTask) else "strict"
        names = "unseen_slots", self._model.config.train.select_by, own
        return next(scores[name]["f1"] for name in names if name in scores)

    def student_on_unseen_slots(
        self, teachers: Sequence[str], parameters: Parameters, gold: Sequence[Document]
    ) -> metrics.Scores:
        """The student's score on what each teacher is not shown, from the same windows."""
        predictions = self._prompted("student", self._whole(parameters), gold)
        return {teacher: self._unseen_slots(teacher, gold, predictions) for teacher in teachers}

    def span_report(
        self,
        folder: Path,
        parameters: Parameters,
        gold: Sequence[Document],
        predictions: Sequence[Document],
    ) -> dict[str, Any]:
        """The T5 paper's further figures, as far as they apply to the model in `folder`."""
        gold, config = by_position(gold), self._model.config
        report: dict[str, Any] = {"dev_breakdown": metrics.span_breakdown(gold, predictions)}
        if isinstance(self._task, PointerTask):
            forced = Extractor.load(folder, config.model.dtype, _FORCED_RELATIONS)
            report["dev_forced"] = metrics.score(gold, hosts.shared(forced.extract, gold))
        if isinstance(self._task, TripletTask):
            parameters = self._whole(parameters)
            generate = functools.partial(self._generate, parameters)
            report["empty_signal_accuracy"] = self._task.empty_signal_accuracy(gold, generate)
            report["cross_entropy"] = self._cross_entropy(parameters, gold)
        return report

    def _whole(self, parameters: Parameters) -> Parameters:
        """Each host decodes its share of the texts alone, so it needs all the weights."""
        return sharding.place_whole(self._model.blueprint.for_inference(parameters))

    def _extractor(self, parameters: Parameters, second_stage: Parameters | None) -> Extractor:
        if not second_stage:
            return Extractor(self._task, self._generator, parameters)
        second = functools.partial(self._generator, self._whole(second_stage))
        return Extractor(self._task, self._first_stage(), parameters, second)

    def _generate(
        self, parameters: Parameters, examples: Sequence[Example], prompt: Sequence[int] = ()
    ) -> list[Generated]:
        return hosts.shared(lambda share: self._generator(parameters, share, prompt), examples)

    def _cross_entropy(self, parameters: Parameters, gold: Sequence[Document]) -> float:
        config = self._model.config
        objective = Objective(self._model.blueprint, (), config.train, config.distill)
        loss_of = jax.jit(lambda given, batch: objective(given, (), batch, None)[0])
        batches, coverage = self._task.batches(gold, ["student"], 1)
        losses = [float(loss_of(parameters, b)) for b in batches.epoch(np.random.default_rng(0))]
        size = config.train.batch_size
        sizes = [min(size, coverage.windows - size * number) for number in range(len(losses))]
        return float(np.average(losses, weights=sizes))

    def _prompted(
        self, stage: str, parameters: Parameters, gold: Sequence[Document]
    ) -> list[Document]:
        task = self._task
        labelled, _ = labelled_windows(task, gold)
        examples = [task.example(window, relations, [stage]) for window, relations, _ in labelled]
        findings: list[list[Any]] = [[] for _ in gold]
        outputs = self._generate(parameters, examples)
        for (window, _, number), output in zip(labelled, outputs, strict=True):
            findings[number].append((window.stretch, task.read(window, output)))
        return [
            dataclasses.replace(document, relations=tuple(merging.merged(found)))
            for document, found in zip(gold, findings, strict=True)
        ]

    def _unseen_slots(
        self, teacher: str, gold: Sequence[Document], predictions: Sequence[Document]
    ) -> dict[str, float]:
        def unseen(document: Document) -> list[Any]:
            return [
                label for r in document.relations or () for label in self._task.unseen(teacher, r)
            ]

        return counts.total(
            counts.compare_multisets(unseen(wanted), unseen(given))
            for wanted, given in zip(gold, predictions, strict=True)
        ).percentages()


def by_position(gold: Sequence[Document]) -> list[Document]:
    """Without ids, which need not be unique for training."""
    return [dataclasses.replace(document, id=None) for document in gold]
