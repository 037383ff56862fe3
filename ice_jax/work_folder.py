"""A run's folder: where each stage lives, and which configs may go on from what is there."""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ice_jax import hosts, locking, model_folder, storage
from ice_jax.config import Config
from ice_jax.errors import UserError
from ice_jax.versioned import read_versioned, write_versioned

# Settings that change how a run is carried out or decoded, and not what it learns.
_FREE = (
    "mesh.",
    "model.dtype",
    "decode.beams",
    "decode.stop",
    "decode.vote",
    "train.accumulate",
    "train.remat",
    "train.checkpoint_every",
    "train.score_every",
    "train.stage",
    "data.train",
    "data.dev",
)
# Settings that have no bearing on a stage. Any stage not named is a teacher.
_NOT_THE_TEACHERS = ("train.epochs", "distill.", "teachers.names", "teachers.pipeline")
_IRRELEVANT = {
    "student": (),
    "start": (*_NOT_THE_TEACHERS, "teachers.", "train.learning_rate", "data.negatives"),
}
# All that a finished stage must share with the ones that build on it.
_SHARED = ("seed", "training data", "data.negatives", "model.", "task.", "start.learning_rate")
_LENGTHS = ("train.epochs", "train.max_steps", "start.epochs", "teachers.epochs")


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """The first host holds the folder for all, and repairs what a killed run has left in it."""
    with contextlib.ExitStack() as stack:

        def take() -> None:
            stack.enter_context(locking.lock(root))
            for record in (*root.glob("run.json"), *root.glob("teachers/*/run.json")):
                model_folder.recover(record.parent / "model")

        hosts.on_first(take)
        _check_shared(root)
        yield


def _check_shared(root: Path) -> None:
    """Each host writes its own part of a checkpoint, so separate disks would lose the rest."""
    if hosts.count() == 1:
        return
    probe = root / f".probe-{hosts.on_first(uuid.uuid4)}"
    hosts.on_first(lambda: probe.write_text(""))
    seen = hosts.on_each(probe.exists)
    hosts.on_first(probe.unlink)
    if not all(seen):
        raise UserError(
            f"Host {seen.index(False)} does not see the first host's work folder. "
            "Give --workdir a gs:// path, or a folder on a file system that all hosts share."
        )


class StageFolder:
    """The student's is the work folder itself; the others are under `teachers/`."""

    def __init__(self, root: Path, stage: str) -> None:
        self.stage = stage
        self.path = root if stage == "student" else root / "teachers" / stage
        self.model = self.path / "model"
        self.metrics = self.path / "metrics.json"
        self._record = self.path / "run.json"

    @property
    def finished(self) -> bool:
        return self.metrics.exists()

    @property
    def used(self) -> bool:
        return self.model.exists() or any(self.path.glob("checkpoints/*[0-9]"))

    def check(self, settings: Mapping[str, Any], reused: bool) -> None:
        """Refuse settings that do not fit what is here. A stage `reused` as it is needs fewer."""
        if not self.used:
            return
        if not self._record.exists():
            raise UserError(
                f"{self.path} holds files that ice_jax did not write. Use another folder."
            )
        recorded = read_versioned(self._record)["settings"]
        # A setting that is newer than the folder had its default.
        recorded, settings = json.loads(json.dumps([Config().flat() | recorded, settings]))
        differences = [
            f"{name} was {old!r}, now {new!r}"
            for name, old in recorded.items()
            if bears_on(self.stage, name) and (name.startswith(_SHARED) or not reused)
            if not _continues(name, old, new := settings.get(name, old))
        ]
        if differences:
            raise UserError(
                f"{self.path} was trained with another config: {'; '.join(differences)}. "
                "Use another --workdir."
            )

    def begin(self, settings: Mapping[str, Any]) -> None:
        hosts.on_first(lambda: write_versioned(self._record, {"settings": settings}))

    def write(self, name: str, write: Callable[[Path], object]) -> None:
        """Have `write` make one of the stage's files, given a local path, on the first host."""

        def publish() -> None:
            with storage.writing(self.path / name) as local:
                write(local)

        hosts.on_first(publish)

    def finish(self, metrics: Mapping[str, Any]) -> None:
        """A stage's last write: until it is made, a restart does the final evaluation again."""
        hosts.on_first(lambda: write_versioned(self.metrics, metrics))


def bears_on(stage: str, setting: str) -> bool:
    """Whether the setting changes what the stage learns."""
    return not setting.startswith(_FREE + _IRRELEVANT.get(stage, _NOT_THE_TEACHERS))


def _continues(name: str, old: Any, new: Any) -> bool:
    if name == "train.max_steps":
        return new == 0 or 0 < old <= new
    if name in _LENGTHS:
        return new >= old
    return old == new
