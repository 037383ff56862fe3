"""Documents to and from files and pipes: records as JSON Lines, and plain text."""

import itertools
import json
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ice_jax.errors import UserError
from ice_jax.records import Document


class _Line(NamedTuple):
    place: str
    text: str


def read_records(path: Path) -> Iterator[Document]:
    """Streams a JSON Lines file of records."""
    return map(_parse_record, _file_lines(path))


def read_texts(path: Path) -> Iterator[Document]:
    """Streams a text file as one unlabelled document a line."""
    return map(_parse_text, _file_lines(path))


def read_standard_input() -> Iterator[Document]:
    """Streams records if the first line opens a JSON object, and otherwise one text a line."""
    lines = _non_blank_lines(sys.stdin.buffer, "standard input")
    first = next(lines, None)
    if first is not None:
        parse = _parse_record if first.text.lstrip().startswith("{") else _parse_text
        yield from map(parse, itertools.chain([first], lines))


def write_records(documents: Iterable[Document], path: Path | None) -> None:
    """Streams documents as UTF-8 JSON Lines to `path`, or to standard output if it is None."""
    with open_output(path) as stream:
        for document in documents:
            line = json.dumps(document.to_dict(), ensure_ascii=False) + "\n"
            # UTF-8 cannot hold a lone surrogate, and its backslash form is also its JSON escape.
            stream.write(line.encode("utf-8", "backslashreplace"))
            stream.flush()


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """A stream to standard output, or one that replaces `path` only if the block succeeds."""
    if path is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        # A rename would destroy a device or a named pipe instead of writing to it.
        with _create(path, shown_as=path) as stream:
            yield stream
    else:
        with _replacing(path) as stream:
            yield stream


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    stream = _create(temporary, shown_as=path)
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, temporary)
            yield stream
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _create(path: Path, shown_as: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb")
    except OSError as error:
        raise UserError(f"cannot write {shown_as}: {error.strerror}") from None


def _file_lines(path: Path) -> Iterator[_Line]:
    try:
        with path.open("rb") as stream:
            yield from _non_blank_lines(stream, str(path))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _non_blank_lines(stream: Iterable[bytes], name: str) -> Iterator[_Line]:
    # Splitting bytes keeps U+2028 and its kin inside their line, and numbers a decoding error.
    for number, raw in enumerate(stream, start=1):
        place = f"{name}, line {number}"
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{place}: not UTF-8; save the text as UTF-8") from None
        if text.strip():
            yield _Line(place, text.removesuffix("\r\n").removesuffix("\n"))


def _parse_text(line: _Line) -> Document:
    return Document(line.text)


def _parse_record(line: _Line) -> Document:
    try:
        return Document.from_dict(json.loads(line.text))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{line.place}: not valid JSON at column {error.colno} ({error.msg}); "
            "a records file holds one whole JSON object a line"
        ) from None
    except (ValueError, RecursionError) as error:
        # Besides UserError: the JSON parser's limits on nesting and on digits.
        raise UserError(f"{line.place}: {error}") from None
