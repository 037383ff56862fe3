"""Files and pipes, in and out: records as JSON Lines, plain text, and the rows of tables."""

import csv
import io
import itertools
import json
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ice_jax.errors import UserError
from ice_jax.records import Document

_SEPARATORS = ",\t;|"
# For a table of one column, whose commas belong to its texts.
_NO_SEPARATOR = "\x1f"


class Row(NamedTuple):
    """A row of a table. Both mappings are keyed by the headings in lower snake case."""

    place: str
    cells: Mapping[str, str]
    headings: Mapping[str, str]

    def get(self, column: str) -> str:
        return self.cells.get(column, "")


class _Cells(NamedTuple):
    place: str
    values: list[str]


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


def read_rows(path: Path, required: str) -> Iterator[Row]:
    """The non-empty rows of a table. Each must fill the `required` column."""
    header, lines = _find_header(_read_text(path), str(path), required)
    names = _column_names(header)
    headings = {n: v.strip('" ') for n, v in zip(names, header.values, strict=True) if n}
    for place, values in lines:
        if "".join(values[len(names) :]).strip():
            raise UserError(
                f"{place}: {len(values)} cells under a header of {len(names)}; "
                "put a text that contains the separator in double quotes"
            )
        row = Row(place, dict(itertools.zip_longest(names, values, fillvalue="")), headings)
        if not row.get(required).strip():
            raise UserError(f"{place}: the {required!r} cell is empty; fill it or delete the row")
        # Files that were joined end to end repeat their header.
        if len(names) == 1 or list(map(_column_name, values)) != names:
            yield row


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


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {number}: not UTF-8; save the text as UTF-8") from None


def _find_header(text: str, name: str, required: str) -> tuple[_Cells, Iterator[_Cells]]:
    """The header and the rows below it, split at the separator that reveals `required`."""
    tops = {separator: _top_rows(text, name, separator) for separator in _SEPARATORS}
    found = [
        (count, separator, row)
        for separator, rows in tops.items()
        for count, row in enumerate(rows, start=1)
        if required in map(_column_name, row.values)
    ]
    if not found:
        widest = max((rows[0].values for rows in tops.values() if rows), key=len, default=[])
        columns = ", ".join(repr(value) for value in widest if value) or "none"
        raise UserError(f"{name} has no {required!r} column; its columns are: {columns}")
    # The highest wins: split at a wrong separator, a text below the header may hold the name too.
    count, separator, header = min(found, key=lambda candidate: candidate[0])
    others = header.values[1:]
    padded = bool(others) and all(value.startswith(" ") for value in others)
    lines = _split(text, name, separator if others else _NO_SEPARATOR, padded)
    return header, itertools.islice(lines, count, None)


def _top_rows(text: str, name: str, separator: str) -> list[_Cells]:
    """The rows that could be the header: only titles, of one cell each, may stand above it."""
    rows = []
    # Quotes look misplaced when the separator is the wrong one.
    with suppress(UserError):
        for row in _split(text, name, separator):
            rows.append(row)
            if sum(bool(value.strip()) for value in row.values) > 1:
                break
    return rows


def _split(text: str, name: str, separator: str, padded: bool = False) -> Iterator[_Cells]:
    lines = io.StringIO(text, newline="")
    # Unless strict, a quote that is never closed swallows the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    place = f"{name}, line 1"
    try:
        for values in reader:
            if "".join(values).strip():
                yield _Cells(place, values)
            place = f"{name}, line {reader.line_num + 1}"
    except csv.Error as error:
        raise UserError(f"{place}: not valid CSV ({error}); check its double quotes") from None


def _column_name(heading: str) -> str:
    # Quotes are still there if a space follows each separator.
    return re.sub(r"[\s-]+", "_", heading.strip('\ufeff" \t').lower())


def _column_names(header: _Cells) -> list[str]:
    names = [_column_name(value) for value in header.values]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise UserError(f"{header.place}: two columns are called {name!r}")
    return names


def _file_lines(path: Path) -> Iterator[_Line]:
    try:
        with path.open("rb") as stream:
            yield from _non_blank_lines(stream, str(path))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def _non_blank_lines(stream: Iterable[bytes], name: str) -> Iterator[_Line]:
    # Splitting bytes keeps U+2028 and its kin inside their line, and numbers a decoding error.
    lines = itertools.chain.from_iterable(chunk.splitlines() for chunk in stream)
    for number, raw in enumerate(lines, start=1):
        place = f"{name}, line {number}"
        try:
            text = raw.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{place}: not UTF-8; save the text as UTF-8") from None
        if text.strip():
            yield _Line(place, text)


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
