"""A run's folder: where each stage lives, and which configs may go on from what is there."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from ice_jax.errors import UserError
from ice_jax.versioned import read_versioned, write_versioned

# Settings that change how a run is carried out, and not its result.
_FREE = (
    "mesh.",
    "model.dtype",
    "train.checkpoint_every",
    "train.score_every",
    "train.stage",
    "data.train",
    "data.dev",
)
# Settings that have no bearing on a stage. Any stage not named is a teacher.
_NOT_THE_TEACHERS = ("train.epochs", "distill.", "teachers.names")
_IRRELEVANT = {"student": (), "start": (*_NOT_THE_TEACHERS, "teachers.", "train.learning_rate")}
# All that a finished stage must share with the ones that build on it.
_SHARED = ("seed", "training data", "model.", "task.", "start.learning_rate")
_LENGTHS = ("train.epochs", "train.max_steps", "start.epochs", "teachers.epochs")


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(root / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another run is using {root}.") from None
    except OSError as error:
        raise UserError(f"{root} cannot be a work folder: {error.strerror}.") from None
    with lock:
        yield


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
        ignored = _FREE + _IRRELEVANT.get(self.stage, _NOT_THE_TEACHERS)
        differences = [
            f"{name} was {old!r}, now {new!r}"
            for name, old in read_versioned(self._record)["settings"].items()
            if not name.startswith(ignored) and (name.startswith(_SHARED) or not reused)
            if not _continues(name, old, new := settings.get(name, old))
        ]
        if differences:
            raise UserError(
                f"{self.path} was trained with another config: {'; '.join(differences)}. "
                "Use another --workdir."
            )

    def begin(self, settings: Mapping[str, Any]) -> None:
        write_versioned(self._record, {"settings": settings})


def _continues(name: str, old: Any, new: Any) -> bool:
    if name == "train.max_steps":
        return new == 0 or 0 < old <= new
    if name in _LENGTHS:
        return new >= old
    return old == (list(new) if isinstance(new, tuple) else new)
