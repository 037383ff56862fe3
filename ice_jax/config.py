"""Every setting, with its default and its limits. `docs/configuration.md` describes them."""

import dataclasses
import difflib
import math
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from ml_collections import ConfigDict

from ice_jax.errors import UserError

# A teacher is named for what it must find. The plain ones are shown nothing.
ICE_TEACHERS = ("arguments", "effect")
PLAIN_TEACHERS = ("plain_1", "plain_2")
TEACHERS = (*ICE_TEACHERS, "cause", *PLAIN_TEACHERS)
# Each kind of task, and the heads that can serve it.
_HEADS = {
    "events": ("copy", "vocabulary"),
    "spans": ("pointer",),
    "triplets": ("vocabulary",),
    "random": ("vocabulary",),
}


def _checked(default: Any, accepts: Callable[[Any], bool], expectation: str) -> Any:
    return dataclasses.field(
        default=default, metadata={"accepts": accepts, "expectation": expectation}
    )


def _at_least(default: float, low: float) -> Any:
    return _checked(default, lambda value: low <= value < math.inf, f"{low} or more")


def _positive(default: float) -> Any:
    return _checked(default, lambda value: 0 < value < math.inf, "above 0")


def _fraction(default: float) -> Any:
    return _checked(default, lambda value: 0 <= value < 1, "from 0 to below 1")


def _one_of(*choices: str) -> Any:
    return _checked(choices[0], choices.__contains__, f"one of {', '.join(choices)}")


@dataclasses.dataclass(frozen=True)
class Data:
    train: str = "ece-ccks:train"
    dev: str = ""  # Empty: the corpus's own dev split, or else a tenth of the training texts.
    fraction: float = _checked(1.0, lambda value: 0 < value <= 1, "above 0 and at most 1")
    negatives: float = _at_least(0.0, 0)  # Made-up texts with no relation, per training text.


@dataclasses.dataclass(frozen=True)
class Model:
    name: str = "google-bert/bert-base-chinese"
    encoder_layers: int = _at_least(0, 0)  # 0: full depth.
    decoder_layers: int = _at_least(0, 0)
    head: str = _one_of("copy", "vocabulary", "pointer")
    dtype: str = _one_of("auto", "bfloat16", "float32")


@dataclasses.dataclass(frozen=True)
class Task:
    kind: str = _one_of(*_HEADS)
    max_text_tokens: int = _at_least(320, 8)
    unit: str = _one_of("auto", "sentence", "passage", "document")
    template: str = _one_of("soft", "concatenation", "manual")
    target: str = _one_of("soft", "manual")
    spell_types: bool = False  # Write a type's name out, in place of one new token.
    effect_first: bool = False
    history: bool = True


@dataclasses.dataclass(frozen=True)
class Decode:
    constrained: bool = True
    relations: int = _checked(0, range(17).__contains__, "from 0 to 16")  # 0: the model decides.
    beams: int = _checked(1, range(1, 17).__contains__, "from 1 to 16")
    # After its first relation, a list ends once ending is this probable.
    stop: float = _fraction(0.5)
    # The share of the beams' probability that keeps a relation. 0: the best beam stands alone.
    vote: float = _fraction(0.0)


@dataclasses.dataclass(frozen=True)
class Train:
    stage: str = _one_of("student", *TEACHERS)  # The model that the run is for.
    epochs: float = _at_least(4.0, 0)
    max_steps: int = _at_least(0, 0)  # 0: no cap.
    batch_size: int = _at_least(16, 1)
    accumulate: int = _at_least(1, 1)  # The parts that a batch is run in, one after another.
    remat: bool = False
    learning_rate: float = _positive(5e-5)
    head_rate_factor: float = _positive(1.0)
    freeze_embeddings: bool = False
    warmup: float = _fraction(0.06)
    schedule: str = _one_of("linear", "constant")
    weight_decay: float = _at_least(0.01, 0)
    max_gradient_norm: float = _positive(1.0)
    dropout: float = _fraction(0.1)
    attention_dropout: float = _fraction(0.1)
    checkpoint_every: int = _at_least(200, 1)
    score_every: int = _at_least(100, 1)  # Steps, rounded up to whole epochs.
    select_by: str = _one_of("auto", "ece", "cet", "eae", "strict", "cnc_2022", "cnc_2023")


@dataclasses.dataclass(frozen=True)
class Start:
    """The plain model that the teachers and the student all start from."""

    epochs: float = _at_least(4.0, 0)  # 0: they start from the pretrained weights.
    learning_rate: float = _positive(1e-4)


@dataclasses.dataclass(frozen=True)
class Teachers:
    names: tuple[str, ...] = _checked(
        ICE_TEACHERS,
        lambda names: len(set(names) & set(TEACHERS)) == len(names),
        f"some of {', '.join(TEACHERS)}, each once",
    )
    epochs: float = _positive(2.0)
    # A teacher that is not distilled but kept, to complete what the student writes.
    pipeline: str = _checked("", ("", *ICE_TEACHERS).__contains__, "empty, arguments or effect")

    @property
    def needed(self) -> tuple[str, ...]:
        return (self.pipeline,) if self.pipeline else self.names


@dataclasses.dataclass(frozen=True)
class Distill:
    """The weights are the paper's alpha, beta, lambda and eta."""

    hidden: float = _at_least(1e-3, 0)
    kl: float = _at_least(0.5, 0)
    encoder_ot: float = _at_least(0.1, 0)
    decoder_ot: float = _at_least(0.1, 0)
    adaptive: bool = True
    ipot_beta: float = _at_least(0.5, 0.05)  # Any lower, and its kernel underflows float32.
    ipot_iterations: int = _at_least(50, 1)


@dataclasses.dataclass(frozen=True)
class Mesh:
    fsdp: int = _at_least(1, 1)


@dataclasses.dataclass(frozen=True)
class Config:
    seed: int = _checked(0, lambda seed: 0 <= seed < 2**31, "from 0 to 2147483647")
    data: Data = Data()
    model: Model = Model()
    task: Task = Task()
    decode: Decode = Decode()
    train: Train = Train()
    start: Start = Start()
    teachers: Teachers = Teachers()
    distill: Distill = Distill()
    mesh: Mesh = Mesh()

    def __post_init__(self) -> None:
        kind, heads = self.task.kind, _HEADS[self.task.kind]
        teachers = {*self.teachers.needed, self.train.stage} & set(TEACHERS)
        conflicts = {
            f"task.kind={kind} needs model.head={' or '.join(heads)}": self.model.head not in heads,
            "task.spell_types needs model.head=vocabulary": (
                self.task.spell_types and self.model.head != "vocabulary"
            ),
            "task.target=manual needs model.head=vocabulary and decode.constrained=false": (
                self.task.target == "manual"
                and (self.model.head != "vocabulary" or self.decode.constrained)
            ),
            f"task.kind={kind} has no teachers and no shared start": (
                (teachers or self.start.epochs) and kind not in ("events", "spans")
            ),
            "Only task.kind=events has the teacher 'arguments', and pipelines": (
                ("arguments" in teachers or self.teachers.pipeline) and kind != "events"
            ),
            "A pipeline distils nothing, so teachers.names must be empty": (
                self.teachers.pipeline and self.teachers.names
            ),
            "decode.vote is for task.kind=events, without a pipeline": (
                self.decode.vote and (kind != "events" or self.teachers.pipeline)
            ),
            "A fixed number of relations is for span models": (
                self.decode.relations and kind == "events"
            ),
            f"task.kind={kind} needs decode.relations above 0": (
                not self.decode.relations and kind in ("triplets", "random")
            ),
            "task.kind=random needs train.epochs=0": kind == "random" and self.train.epochs,
        }
        for message in filter(conflicts.get, conflicts):
            raise UserError(f"{message}.")

    def flat(self) -> dict[str, Any]:
        """The settings by dotted name."""
        return _flattened(dataclasses.asdict(self))

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some settings changed, by dotted name. Strings are parsed as needed."""
        known = self.flat()
        for name in changes.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            raise UserError(
                f"There is no setting '{name}'." + (f" Did you mean {close[0]}?" if close else "")
            )
        return _rebuilt(self, changes, "")


def config_dict(
    base: Mapping[str, Any], variants: Mapping[str, Mapping[str, Any]], chosen: str
) -> ConfigDict:
    """For config files: the defaults, changed by `base`, then by each comma-separated variant.

    A variant's value may be a function of the value that it replaces.
    """
    changes = Config().flat() | dict(base)
    for name in filter(None, chosen.split(",")):
        if name not in variants:
            raise UserError(f"There is no variant '{name}'; try: {', '.join(variants) or 'none'}.")
        for key, value in variants[name].items():
            changes[key] = value(changes.get(key)) if callable(value) else value
    return ConfigDict(dataclasses.asdict(Config().updated(changes))).lock()


def load_config(argument: str, overrides: Mapping[str, Any]) -> Config:
    """Read `FILE.py[:VARIANTS]`, a script whose `get_config` returns a ConfigDict."""
    name, separator, variant = argument.rpartition(".py:")
    get_config = runpy.run_path(str(_find(Path(f"{name}.py" if separator else argument)))).get(
        "get_config"
    )
    if get_config is None:
        raise UserError(f"{argument} defines no get_config().")
    settings = get_config(variant) if separator else get_config()
    return Config().updated({**_flattened(settings.to_dict()), **overrides})


def _find(path: Path) -> Path:
    """The shipped configs are inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parent
    for candidate in (path, package / path, package.parent / path):
        if candidate.is_file() and candidate.suffix == ".py":
            return candidate
    raise UserError(f"There is no config file {path}; try configs/demo.py or configs/student.py.")


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        name = prefix + key
        flat.update(_flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: value})
    return flat


def _rebuilt(section: Any, changes: Mapping[str, Any], prefix: str) -> Any:
    values = {}
    for field in dataclasses.fields(section):
        name, current = prefix + field.name, getattr(section, field.name)
        if dataclasses.is_dataclass(current):
            values[field.name] = _rebuilt(current, changes, f"{name}.")
        elif name in changes:
            values[field.name] = value = _converted(name, changes[name], type(field.default))
            if field.metadata and not field.metadata["accepts"](value):
                raise UserError(f"{name} must be {field.metadata['expectation']}, not {value!r}.")
    return dataclasses.replace(section, **values)


def _converted(name: str, value: Any, kind: type) -> Any:
    try:
        if kind is bool:
            return {"true": True, "false": False, "1": True, "0": False}[str(value).lower()]
        if kind is tuple and isinstance(value, str):
            return tuple(filter(None, (item.strip("()[] '\"") for item in value.split(","))))
        # Through a string, so that 2.5 is refused as an integer and not cut to 2.
        return tuple(value) if kind is tuple else kind(str(value))
    except (KeyError, TypeError, ValueError):
        expectation = {bool: "true or false", int: "a whole number", float: "a number"}
        raise UserError(
            f"{name} must be {expectation.get(kind, 'a list')}, not {value!r}."
        ) from None
