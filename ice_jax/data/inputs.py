"""Turns what a user names as an input into documents. A new format is one entry in a table."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ice_jax.data import ccks, cnc, files
from ice_jax.errors import UserError
from ice_jax.records import Document

_SAMPLE_FOLDER = Path(__file__).parent / "sample"
_ALL_SPLITS = ("train", "dev", "test")

_FILE_READERS: dict[str, Callable[[Path], Iterator[Document]]] = {
    ".jsonl": files.read_records,
    ".ndjson": files.read_records,
    ".json": files.read_records,
    ".txt": files.read_texts,
    ".csv": cnc.read_table,
    ".tsv": cnc.read_table,
}


def _read_sample(split: str) -> Iterator[Document]:
    return files.read_records(_SAMPLE_FOLDER / f"{split}.jsonl")


_CORPORA: dict[str, tuple[Callable[[str], Iterator[Document]], tuple[str, ...]]] = {
    ccks.ECE_CCKS.name: (ccks.read_split, _ALL_SPLITS),
    cnc.CNC_V1.name: (partial(cnc.read_split, cnc.CNC_V1), _ALL_SPLITS),
    cnc.CNC_V2.name: (partial(cnc.read_split, cnc.CNC_V2), _ALL_SPLITS),
    "sample": (_read_sample, ("train", "dev")),
}


def read_documents(source: str) -> Iterator[Document]:
    """Streams a file, `-` for standard input, or `CORPUS:SPLIT`.

    A source that does not exist fails at this call; a faulty record fails when it is reached.
    """
    if source == "-":
        return files.read_standard_input()
    if is_corpus(source):
        corpus, _, split = source.partition(":")
        return _read_corpus(corpus, split)
    return _read_file(Path(source).expanduser())


def is_corpus(source: str) -> bool:
    return source.partition(":")[0] in _CORPORA


def _read_corpus(corpus: str, split: str) -> Iterator[Document]:
    read_split, splits = _CORPORA[corpus]
    if split not in splits:
        choices = ", ".join(f"{corpus}:{name}" for name in splits)
        raise UserError(f"{corpus} has no split {split!r}; use one of {choices}")
    return read_split(split)


def _read_file(path: Path) -> Iterator[Document]:
    try:
        path.stat()
    except OSError as error:
        hint = f" (the corpora are {', '.join(_CORPORA)})" if ":" in path.name else ""
        raise UserError(f"cannot read {path}: {error.strerror}{hint}") from None
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file")
    reader = _FILE_READERS.get(path.suffix.lower())
    if reader is None:
        raise UserError(
            f"{path} is an unknown kind of file; its name must end in one of "
            + ", ".join(_FILE_READERS)
        )
    return reader(path)
