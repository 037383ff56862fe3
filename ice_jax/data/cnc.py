"""The Causal News Corpus (Tan et al., 2022, 2023): its splits, and any table in its layouts."""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ice_jax.data.corpora import Corpus, corpus_file
from ice_jax.data.files import Row, read_rows
from ice_jax.data.tagged import parse_relation
from ice_jax.errors import UserError
from ice_jax.records import Document, Relation

_URL = (
    "https://raw.githubusercontent.com/tanfiona/CausalNewsCorpus/"
    "4796c7e89d9b346f8e1280dac441dacde2be6b86/data"
)
_FILES = {
    "train": "train_subtask2_grouped.csv",
    "dev": "dev_subtask2_grouped.csv",
    "test": "test_subtask2_text.csv",
}

_ONE_COPY, _ALL_COPIES = "text_w_pairs", "causal_text_w_pairs"
_SENTENCE_KEY = ("corpus", "doc_id", "sent_id")
_BOOKKEEPING = {
    *(_ONE_COPY, _ALL_COPIES, *_SENTENCE_KEY, "eg_id", "index"),
    *("seq_label", "pair_label", "context", "num_sents", "num_rs"),
}
# An index joins corpus, doc_id, sent_id and eg_id.
_V1_INDEX = re.compile(r"cnc_.+_0_\d+")

CNC_V1 = Corpus(
    name="cnc-v1",
    url=f"{_URL}/V1",
    sha256={
        _FILES["train"]: "16dd1190b5b234d90dc62c0fbc910a137b821f2d077ef2167e669f117d99a7d1",
        _FILES["dev"]: "40455bb777f598f7a935e29f3d95651d7a3e072273fe770b5fb0cdc3ec491843",
        _FILES["test"]: "82e89f7e45288f593b57578a8651dfc9b8c36b41058e5708df914fea64868954",
    },
)
CNC_V2 = Corpus(
    name="cnc-v2",
    url=f"{_URL}/V2",
    sha256={
        _FILES["train"]: "53e51b461da8e2964a4a00a2b110bfb4a3d216298fe756585e4833bfac09b702",
        _FILES["dev"]: "82da71f12e60f5b0d2cc236b57ca44ce68f75c3047a55f9901d1dd194bf7c367",
        _FILES["test"]: "50b7fd1a23bd78085634b3dd661f3cca4b04ed9023a356218d733039451f7899",
    },
)


def read_split(corpus: Corpus, split: str) -> Iterator[Document]:
    """The sentences of `train`, `dev` or `test`, in the order of their file."""
    return read_table(corpus_file(corpus, _FILES[split]))


def read_table(path: Path) -> Iterator[Document]:
    """A table with a `text` column, and with tagged copies of it in either layout or none."""
    sentences = list(_sentences(read_rows(path, required="text")))
    for rows, from_v1 in zip(sentences, _are_from_v1(sentences), strict=True):
        identifier = rows[0].get(_id_column(rows[0])).strip()
        yield Document(rows[0].get("text"), _labels(rows, from_v1), identifier or None, _meta(rows))


def _sentences(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """The rows of each sentence. Those of a row a relation need not be neighbours."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if _ONE_COPY in row.cells:
            groups.setdefault(tuple(map(row.get, (*_SENTENCE_KEY, "id", "text"))), []).append(row)
        else:
            yield [row]
    for group in groups.values():
        yield sorted(group, key=lambda row: (len(row.get("eg_id")), row.get("eg_id")))


def _are_from_v1(sentences: list[list[Row]]) -> list[bool]:
    """V1 has V2's columns, but its `sent_id` is always 0, and V2's is 0 at most once a file.

    Unlike a checksum, this mark survives filtering, merging and saving again.
    """
    marks = [_has_sent_id_zero(rows[0]) for rows in sentences]
    return marks if sum(marks) > 1 or all(marks) else [False] * len(marks)


def _has_sent_id_zero(row: Row) -> bool:
    key = row.get("corpus").strip(), row.get("sent_id").strip()
    return key == ("cnc", "0") or bool(_V1_INDEX.fullmatch(row.get("index").strip()))


def _labels(rows: list[Row], from_v1: bool) -> tuple[Relation, ...] | None:
    labels = [_row_labels(row) for row in rows]
    relations = tuple(relation for label in labels for relation in label or ())
    # V1 leaves most causal sentences without spans, so none of its rows is a negative.
    return None if not relations and (from_v1 or None in labels) else relations


def _row_labels(row: Row) -> list[Relation] | None:
    try:
        copies = _tagged_copies(row)
        return None if copies is None else [parse_relation(c, row.get("text")) for c in copies]
    except UserError as error:
        raise UserError(f"{row.place}: {error}") from None


def _tagged_copies(row: Row) -> list[str] | None:
    """A copy of the text for each relation, or None if the row is unlabelled."""
    if _ONE_COPY in row.cells and _ALL_COPIES in row.cells:
        raise UserError(f"keep only one of the columns {_ONE_COPY} and {_ALL_COPIES}")
    if cell := row.get(_ALL_COPIES).strip():
        return _parse_list(cell)
    # A pair_label of 0 says that the tagged pair is not causal; a seq_label, that none is.
    if row.get(_ONE_COPY).strip() and row.get("pair_label").strip() != "0":
        return [row.get(_ONE_COPY)]
    return [] if _ONE_COPY in row.cells and row.get("seq_label").strip() == "0" else None


def _parse_list(cell: str) -> list[str]:
    try:
        copies = ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        copies = None
    if not isinstance(copies, list) or not all(isinstance(copy, str) for copy in copies):
        raise UserError(f"{_ALL_COPIES} must be a list of quoted strings, such as ['...'] or []")
    return copies


def _id_column(row: Row) -> str:
    return "id" if "id" in row.cells else "index"


def _meta(rows: list[Row]) -> dict[str, Any]:
    """The user's own columns. One that differs between a sentence's rows becomes a list."""
    first = rows[0]
    used = {"text", _id_column(first)}
    # In any other table, a name such as `context` is the user's.
    if first.cells.keys() & {_ONE_COPY, _ALL_COPIES} or first.cells.keys() >= set(_SENTENCE_KEY):
        used |= _BOOKKEEPING
    columns = {
        heading: [row.get(name) for row in rows]
        for name, heading in first.headings.items()
        if name not in used
    }
    return {key: cells if len(set(cells)) > 1 else cells[0] for key, cells in columns.items()}
