"""From a config to trained models: the shared start, the teachers, then the student."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ice_jax import compilation, sharding, work_folder
from ice_jax.config import PLAIN_TEACHERS, TEACHERS, Config
from ice_jax.data import negatives, splits
from ice_jax.errors import UserError
from ice_jax.evaluation import Evaluator
from ice_jax.model import TASKS, Model
from ice_jax.models.network import Parameters
from ice_jax.records import Document
from ice_jax.selection import Selection, training_of
from ice_jax.tasks.coverage import Coverage
from ice_jax.tasks.events import FIRST_STAGE
from ice_jax.tasks.labelling import labelled_windows, sentences_in, unit_of
from ice_jax.tasks.schema import Schema
from ice_jax.training import loop
from ice_jax.training.monitor import say
from ice_jax.training.objective import Objective
from ice_jax.training.step import Updater
from ice_jax.versioned import read_versioned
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
        self._splits = labelled, _, dev = splits.read_splits(config.data)
        schema = _schema(config, "data.train", labelled)
        _schema(config, "data.dev", dev)
        self._model = Model.from_pretrained(config, schema)
        task = self._model.task
        if config.task.unit == "auto":
            task.unit = unit_of(task, labelled)
        task.window_sentences = sentences_in(task.unit, labelled)
        self._train = splits.share_of(labelled, config.data.fraction, config.seed)
        self._negatives = negatives.made_from(self._train, config.data.negatives)
        digests = {"training data": splits.digest(self._train), "dev data": splits.digest(dev)}
        self._settings = config.flat() | digests
        teachers = config.teachers.needed if config.train.stage == "student" else ()
        self._folders = {
            stage: StageFolder(root, stage) for stage in ("start", *teachers, config.train.stage)
        }
        self._evaluator = Evaluator(self._model)
        self._coverage = _coverage(self._model, self._train, "train")
        self._dev_coverage = _coverage(self._model, dev, "dev")
        say(self._description())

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
        if earlier and self._config.teachers.pipeline:
            second_stage = Model.load(earlier.pop().model).parameters
            origin = dataclasses.replace(origin, second_stage=second_stage)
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
        if folder.finished and (done := read_versioned(folder.metrics)["steps"]) >= self._due(
            folder
        ):
            say(f"{folder.stage}: already trained for {done} steps")
            return
        folder.begin(self._settings)
        selection = Selection(folder, origin, self._evaluator, self._splits)
        summary: dict[str, Any] = {"steps": steps}
        if steps:
            summary["losses"] = self._fit(folder, origin, teachers, selection)
        else:
            selection.keep_if_best(0, sharding.place(origin.parameters, self._mesh))
        coverages = {"coverage": self._coverage, "dev_coverage": self._dev_coverage}
        summary |= {name: dataclasses.asdict(coverage) for name, coverage in coverages.items()}
        folder.finish(selection.results(teachers) | summary)

    def _fit(
        self,
        folder: StageFolder,
        origin: Model,
        teachers: Sequence[StageFolder],
        selection: Selection,
    ) -> dict[str, float]:
        config, model, name = self._config, self._model, folder.stage
        objective = Objective(model.blueprint, model.task.markers, config.train, config.distill)
        updater = Updater(objective, config.train, model.blueprint.shapes, self._mesh)
        readers = [FIRST_STAGE if origin.second_stage else name, *(t.stage for t in teachers)]
        documents = self._train + self._added(name)
        stage = loop.Stage(
            name=name,
            folder=folder.path,
            steps=self._steps(name),
            peak_rate=(config.start if name == "start" else config.train).learning_rate,
            updater=updater,
            initial=origin.parameters,
            frozen=tuple(self._frozen(teacher) for teacher in teachers),
            batches=model.task.batches(documents, readers, updater.row_multiple)[0],
            evaluate=selection.keep_if_best,
        )
        return loop.train(stage, config.train, _seed(config, name), self._mesh)

    def _added(self, stage: str) -> list[Document]:
        """The later stages are time enough to learn from negatives, and one start serves any."""
        return [] if stage == "start" else self._negatives

    def _steps(self, stage: str, examples: int | None = None) -> int:
        config = self._config
        others = {"start": config.start.epochs, "student": config.train.epochs}
        epochs = others.get(stage, config.teachers.epochs)
        added = labelled_windows(self._model.task, self._added(stage))[1].windows
        examples = (examples or self._coverage.windows) + added
        steps = math.ceil(epochs * math.ceil(examples / config.train.batch_size))
        return min(steps, config.train.max_steps or steps)

    def _due(self, folder: StageFolder) -> int:
        """The steps that make a finished stage complete. In format 1 a text was one example."""
        by_text = read_versioned(folder.metrics)["format_version"] == 1
        return min(self._steps(folder.stage, n) for n in (None, by_text * len(self._train)))

    def _frozen(self, folder: StageFolder) -> Parameters:
        parameters = self._model.blueprint.for_inference(Model.load(folder.model).parameters)
        return sharding.place(parameters, self._mesh)

    def _description(self) -> str:
        task, parameters = self._model.task, self._model.parameters.values()
        types, roles = task.schema.types, task.schema.roles
        labels = f"{len(types)} types and {len(roles)} roles" if types else "spans"
        return (
            f"{labels}, by {task.unit}; {sum(x.size for x in parameters) / 1e6:.0f}M parameters in "
            f"{self._model.blueprint.dtype} on {self._mesh.size} x "
            f"{self._mesh.devices.flat[0].device_kind}"
        )


def _schema(config: Config, setting: str, documents: Sequence[Document]) -> Schema:
    try:
        return TASKS[config.task.kind].schema_of(documents)
    except UserError as error:
        raise UserError(f"{setting}: {error}") from None


def _coverage(model: Model, documents: Sequence[Document], split: str) -> Coverage:
    _, coverage = labelled_windows(model.task, documents)
    say(f"{split}: {coverage}")
    if split == "train" and coverage.labels_lost == coverage.labels:
        raise UserError(
            f"data.train: no relation fits a window of {model.task.window_tokens} tokens. "
            "Raise task.max_text_tokens, or label shorter texts."
        )
    return coverage


def _seed(config: Config, stage: str) -> int:
    """Teachers that are shown nothing would otherwise be one model twice."""
    shift = PLAIN_TEACHERS.index(stage) + 1 if stage in PLAIN_TEACHERS else 0
    return (config.seed + 1000 * shift) % 2**31


def _check_origin(folder: StageFolder, origin: Model) -> None:
    if training_of(folder).get("origin") != origin.training["origin"]:
        raise UserError(
            f"{folder.model} started from other weights, or with another tokenizer or schema, than "
            "this run does, so their hidden states cannot be compared. Use another --workdir."
        )
