"""From a config to trained models: the shared start, the teachers, then the student."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ice_jax import compilation, sharding, work_folder
from ice_jax.config import TEACHERS, Config
from ice_jax.data import splits
from ice_jax.data.files import write_records
from ice_jax.errors import UserError
from ice_jax.evaluation import Evaluator
from ice_jax.metrics import Scores
from ice_jax.model import DESCRIPTION_FILE, TASKS, Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document
from ice_jax.tasks.schema import Schema
from ice_jax.training import loop
from ice_jax.training.monitor import say
from ice_jax.training.objective import Objective
from ice_jax.training.step import Updater
from ice_jax.versioned import read_versioned, write_versioned
from ice_jax.work_folder import StageFolder


def run(config: Config, root: Path) -> StageFolder:
    """Train whatever the work folder lacks; return the folder of the model that was asked for."""
    compilation.enable_cache()
    if config.train.stage in TEACHERS:
        config = config.updated({"teachers.epochs": config.train.epochs})
    experiment = Experiment(config, root)
    with work_folder.locked(root):
        return experiment.run()


class Experiment:
    def __init__(self, config: Config, root: Path) -> None:
        self._config = config
        self._mesh = sharding.make_mesh(config.mesh.fsdp)
        train, self._selection, self._dev = splits.read_splits(config.data)
        schema = _schema(config, "data.train", train)
        _schema(config, "data.dev", self._dev)
        with_negatives = TASKS[config.task.kind].learns_from_negatives
        self._train = [document for document in train if document.relations or with_negatives]
        digests = {"training data": splits.digest(train), "dev data": splits.digest(self._dev)}
        self._settings = config.flat() | digests
        self._teachers = config.teachers.names if config.train.stage == "student" else ()
        self._folders = {
            stage: StageFolder(root, stage)
            for stage in ("start", *self._teachers, config.train.stage)
        }
        self._model = Model.from_pretrained(config, schema)
        self._evaluator = Evaluator(self._model)
        # Each stage's best dev predictions and scores, where choosing them has already made these.
        self._dev_results: dict[str, tuple[list[Document], Scores]] = {}
        say(f"{len(self._train)} training and {len(self._dev)} dev texts; {self._description()}")

    def run(self) -> StageFolder:
        *earlier, wanted = self._folders.values()
        for folder in self._folders.values():
            folder.check(self._settings, reused=folder is not wanted and folder.finished)
        origin = self._origin(earlier.pop(0))
        # All are checked before any is trained, so that a mismatch costs no time.
        for folder in self._folders.values():
            if folder.stage != "start" and folder.model.exists():
                _check_origin(folder, origin)
        for folder in earlier:
            self._provide(folder, origin)
        self._train_stage(wanted, origin, earlier)
        return wanted

    def _origin(self, start: StageFolder) -> Model:
        """The weights that the teachers and the student begin with."""
        origin = self._model
        if self._config.start.epochs:
            self._provide(start, origin)
            origin = dataclasses.replace(origin, parameters=Model.load(start.model).parameters)
        return dataclasses.replace(origin, training={"origin": origin.fingerprint()})

    def _provide(self, folder: StageFolder, origin: Model) -> None:
        """A finished stage is never trained further here: others may have learned from it."""
        if folder.finished:
            steps, planned = read_versioned(folder.metrics)["steps"], self._steps(folder.stage)
            shortfall = f", where this config plans {planned}" if steps < planned else ""
            say(f"{folder.stage}: reusing {folder.model} ({steps} steps{shortfall})")
        else:
            self._train_stage(folder, origin, [])

    def _train_stage(
        self, folder: StageFolder, origin: Model, teachers: Sequence[StageFolder]
    ) -> None:
        steps = self._steps(folder.stage)
        if folder.finished and read_versioned(folder.metrics)["steps"] >= steps:
            say(f"{folder.stage}: already trained for {steps} steps")
            return
        folder.begin(self._settings)
        if steps:
            summary = self._fit(folder, origin, teachers, steps)
        else:
            summary = {}
            self._keep_if_best(folder, origin, 0, sharding.place(origin.parameters, self._mesh))
        write_versioned(
            folder.metrics, {**self._results(folder, teachers), "steps": steps, **summary}
        )

    def _fit(
        self, folder: StageFolder, origin: Model, teachers: Sequence[StageFolder], steps: int
    ) -> dict[str, Any]:
        config, model, name = self._config, self._model, folder.stage
        readers = [name, *(teacher.stage for teacher in teachers)]
        batches, coverage = model.task.batches(self._train, readers, self._mesh.size)
        say(f"{name}: {coverage}")
        objective = Objective(model.blueprint, model.task.markers, config.train, config.distill)
        stage = loop.Stage(
            name=name,
            folder=folder.path,
            steps=steps,
            peak_rate=(config.start if name == "start" else config.train).learning_rate,
            updater=Updater(objective, config.train, model.blueprint.shapes, self._mesh),
            initial=origin.parameters,
            frozen=tuple(self._frozen(teacher) for teacher in teachers),
            batches=batches,
            evaluate=lambda step, parameters: self._keep_if_best(folder, origin, step, parameters),
        )
        losses = loop.train(stage, config.train, config.seed, self._mesh)
        return {"losses": losses, "coverage": dataclasses.asdict(coverage)}

    def _steps(self, stage: str) -> int:
        config = self._config
        others = {"start": config.start.epochs, "student": config.train.epochs}
        epochs = others.get(stage, config.teachers.epochs)
        steps = math.ceil(epochs * math.ceil(len(self._train) / config.train.batch_size))
        return min(steps, config.train.max_steps or steps)

    def _frozen(self, folder: StageFolder) -> Parameters:
        parameters = self._model.blueprint.for_inference(Model.load(folder.model).parameters)
        return sharding.place(parameters, self._mesh)

    def _keep_if_best(
        self, folder: StageFolder, origin: Model, step: int, parameters: Parameters
    ) -> dict[str, float]:
        predictions, scores = self._evaluator.evaluate(folder.stage, parameters, self._selection)
        score = self._evaluator.selection_score(scores)
        # A tie goes to the later weights, which matters while every score is still 0.
        best = not folder.model.exists() or score >= _training(folder)["score"]
        if best:
            training = {"stage": folder.stage, "step": step, "score": score}
            self._model.save(folder.model, parameters, {**origin.training, **training})
        on_dev = self._selection is self._dev
        if best and on_dev:
            self._dev_results[folder.stage] = predictions, scores
        figures = {name: values["f1"] for name, values in scores.items()}
        listed = ", ".join(f"{name} {f1:.1f}" for name, f1 in figures.items())
        split = "dev" if on_dev else "held-out"
        say(f"{folder.stage}, step {step}: {split} F1 {listed}{' (best)' if best else ''}")
        return figures

    def _results(self, folder: StageFolder, teachers: Sequence[StageFolder]) -> dict[str, Any]:
        """The dev figures of the stage's best model."""
        parameters, evaluator, dev = self._frozen(folder), self._evaluator, self._dev
        known = self._dev_results.get(folder.stage)
        predictions, scores = known or evaluator.evaluate(folder.stage, parameters, dev)
        write_records(predictions, folder.path / "predictions.jsonl")
        results = {"dev": scores, "best_step": _training(folder)["step"]}
        if self._config.task.kind != "events":
            results |= evaluator.span_report(folder.model, parameters, dev, predictions)
        if teachers:
            names = [teacher.stage for teacher in teachers]
            student = evaluator.student_on_unseen_slots(names, parameters, dev)
            results["unseen_slots"] = {
                teacher.stage: {
                    "teacher": read_versioned(teacher.metrics)["dev"]["unseen_slots"],
                    "student": student[teacher.stage],
                }
                for teacher in teachers
            }
        return results

    def _description(self) -> str:
        schema, parameters = self._model.task.schema, self._model.parameters.values()
        labels = (
            f"{len(schema.types)} types and {len(schema.roles)} roles" if schema.types else "spans"
        )
        return (
            f"{labels}; {sum(x.size for x in parameters) / 1e6:.0f}M parameters in "
            f"{self._model.blueprint.dtype} on {self._mesh.size} x "
            f"{self._mesh.devices.flat[0].device_kind}"
        )


def _schema(config: Config, setting: str, documents: Sequence[Document]) -> Schema:
    try:
        return TASKS[config.task.kind].schema_of(documents)
    except UserError as error:
        raise UserError(f"{setting}: {error}") from None


def _training(folder: StageFolder) -> dict[str, Any]:
    return read_versioned(folder.model / DESCRIPTION_FILE)["training"]


def _check_origin(folder: StageFolder, origin: Model) -> None:
    if _training(folder).get("origin") != origin.training["origin"]:
        raise UserError(
            f"{folder.model} started from other weights, or with another tokenizer or schema, than "
            "this run does, so their hidden states cannot be compared. Use another --workdir."
        )
