"""What is measured: the systems, the samples that they are given, and the rows that pair them."""

from pathlib import Path
from typing import Any, NamedTuple

CHINESE, BART, T5 = "google-bert/bert-base-chinese", "facebook/bart-base", "google-t5/t5-base"


class Setup(NamedTuple):
    """The flags, and what the device turned out to be."""

    scratch: Path
    tokenizers: Path | None = None
    event_corpus: str = "ece-ccks"
    tiny: bool = False
    examples: int | None = None
    rounds: int = 3
    compile_cap: float = 120
    patience: float = 300
    platform: str = "cpu"
    dtype: str = "float32"

    @property
    def accelerated(self) -> bool:
        return self.platform != "cpu"


class System(NamedTuple):
    """A shipped config, on random weights that have the tokenizer of `backbone`."""

    name: str
    config: str
    backbone: str
    changes: tuple[tuple[str, Any], ...] = ()

    def corpus(self, setup: Setup) -> str:
        return setup.event_corpus if self.backbone == CHINESE else "cnc-v2"

    def folder(self, setup: Setup) -> Path:
        return setup.scratch / "models" / self.name


class Sample(NamedTuple):
    """Documents of a split, chosen by their lengths as `system` sees them."""

    name: str
    system: System
    split: str
    on_cpu: int
    on_accelerator: int
    sorted_batches: bool = False  # Whole batches of the split sorted by length, not single texts.

    def size(self, setup: Setup) -> int:
        usual = self.on_accelerator if setup.accelerated else self.on_cpu
        return setup.examples or (min(usual, 16) if setup.tiny else usual)

    def file(self, setup: Setup) -> Path:
        return setup.scratch / f"{self.name}.jsonl"


class Side(NamedTuple):
    """One contestant. `runner` names a `Runner`, by its module in this package and its class."""

    label: str
    runner: str
    system: System
    dtype: str = ""  # Empty: the device's own.
    capped: bool = False  # Its warm-up may take no longer than `Setup.compile_cap`.
    spawns: bool = False  # Each of its runs starts a process.


class Row(NamedTuple):
    """The fastest of `peers` is the one compared. A row with none is a timing of ours alone."""

    name: str
    sample: Sample
    ours: Side
    peers: tuple[Side, ...]
    note: str


ICE_PAPER = System("ice-paper", "configs/student.py:paper", CHINESE)
ICE_CONSTRAINED = ICE_PAPER._replace(name="ice-grammar", changes=(("decode.constrained", True),))
ICE_COPY = System("ice-copy", "configs/student.py:greedy", CHINESE)
POINTERS = System("pointers", "configs/spans.py", BART, (("task.unit", "sentence"),))
TRIPLETS_BART = System("triplets-bart", "configs/spans.py:paper", BART)
TRIPLETS_T5 = System("triplets-t5", "configs/spans.py:paper", T5)

_WHOLE = 1024  # More than either dev split holds.
_ICE_TRAIN = Sample("ice-train", ICE_PAPER, "train", 64, 512)
_ICE_SORTED = _ICE_TRAIN._replace(name="ice-sorted", on_cpu=96, sorted_batches=True)
_ICE_DEV = Sample("ice-dev", ICE_PAPER, "dev", 128, _WHOLE)
_SPANS_TRAIN = Sample("spans-train", TRIPLETS_BART, "train", 32, 512)
_SPANS_DEV = Sample("spans-dev", TRIPLETS_BART, "dev", 16, _WHOLE)
_PAPER_TRAIN = Sample("paper-train", TRIPLETS_T5, "train", 16, 256)
_PAPER_DEV = Sample("paper-dev", TRIPLETS_T5, "dev", 8, 64)
_ICE_SINGLY = Sample("ice-singly", ICE_PAPER, "dev", 4, 16)
_SPANS_SINGLY = Sample("spans-singly", TRIPLETS_BART, "dev", 8, 32)
_LONG = Sample("long", TRIPLETS_BART, "dev", _WHOLE, _WHOLE)
_SENTENCE = Sample("sentence", TRIPLETS_BART, "dev", 1, 1)

_STOCK_STEP = Side("stock PyTorch", "torch_ice.Stock", ICE_PAPER)
_TUNED_STEPS = (
    Side("length-sorted PyTorch, eager", "torch_ice.Sorted", ICE_PAPER),
    Side("length-sorted PyTorch, compiled", "torch_ice.Compiled", ICE_PAPER, capped=True),
)
_SAME_METHOD = "The same method and model on both sides."
_OTHER_HEAD = "Different output layers: our default copy head against the vocabulary head."
_OTHER_METHOD = "Different methods: our one-pass pointers against the paper's scheme, both on BART."
_GRAMMAR = "The same weights; we decode under the template's grammar, the peer freely."


def _ours(runner: str, system: System, dtype: str = "") -> Side:
    return Side("ice_jax", runner, system, dtype)


def _training(name: str, sample: Sample, system: System, *peers: Side, note: str) -> Row:
    return Row(name, sample, _ours("ours.Training", system), peers, note)


def _prediction(name: str, sample: Sample, system: System, peer: System, note: str) -> Row:
    generate = Side("batched generate", "torch_generation.Prediction", peer)
    return Row(name, sample, _ours("ours.Prediction", system), (generate,), note)


def _scheme(system: System) -> Side:
    return Side("stock PyTorch", "torch_spans.Training", system)


def _alone(name: str, sample: Sample, runner: str, note: str, system: System = POINTERS) -> Row:
    return Row(name, sample, _ours(runner, system), (), note)


def _started(name: str, sample: Sample, runner: str, note: str) -> Row:
    return Row(name, sample, _ours(f"starting.{runner}", POINTERS)._replace(spawns=True), (), note)


ROWS = (
    _training("ice_train/stock", _ICE_TRAIN, ICE_PAPER, _STOCK_STEP, note=_SAME_METHOD),
    _training("ice_train_copy/stock", _ICE_TRAIN, ICE_COPY, _STOCK_STEP, note=_OTHER_HEAD),
    _training("ice_train/tuned", _ICE_SORTED, ICE_PAPER, *_TUNED_STEPS, note=_SAME_METHOD),
    _prediction("ice_predict/stock", _ICE_DEV, ICE_CONSTRAINED, ICE_PAPER, _GRAMMAR),
    _prediction("ice_predict_free/stock", _ICE_DEV, ICE_PAPER, ICE_PAPER, _SAME_METHOD),
    _prediction("ice_predict_copy/stock", _ICE_DEV, ICE_COPY, ICE_PAPER, _OTHER_HEAD),
    Row(
        "ice_predict/ctranslate2",
        _ICE_DEV,
        _ours("ours.Prediction", ICE_CONSTRAINED, "float32"),
        (Side("CTranslate2", "translating.Prediction", ICE_PAPER, "float32"),),
        f"{_GRAMMAR} Both in float32, since CTranslate2 has no bfloat16 on a CPU.",
    ),
    _training(
        "spans_train/stock", _SPANS_TRAIN, POINTERS, _scheme(TRIPLETS_BART), note=_OTHER_METHOD
    ),
    _prediction("spans_predict/stock", _SPANS_DEV, POINTERS, TRIPLETS_BART, _OTHER_METHOD),
    _training(
        "spans_train_paper/stock",
        _PAPER_TRAIN,
        TRIPLETS_T5,
        _scheme(TRIPLETS_T5),
        note=_SAME_METHOD,
    ),
    _prediction("spans_predict_paper/stock", _PAPER_DEV, TRIPLETS_T5, TRIPLETS_T5, _SAME_METHOD),
    _alone("one_text/ice", _ICE_SINGLY, "ours.OneByOne", "A text a call, copy head.", ICE_COPY),
    _alone("one_text/spans", _SPANS_SINGLY, "ours.OneByOne", "A sentence a call."),
    _alone("long_document/api", _LONG, "starting.LongInProcess", "One document, model loaded."),
    _started("long_document/command", _LONG, "LongCommand", "The same, from a warm start."),
    _started("cold_start/command", _SENTENCE, "ColdCommand", "Nothing is compiled yet."),
    _started("cold_start/api", _SENTENCE, "ColdProgram", "Nothing is compiled yet."),
    _started("warm_start/command", _SENTENCE, "Command", "From the compilation cache."),
    _started("warm_start/api", _SENTENCE, "Program", "From the compilation cache."),
)
