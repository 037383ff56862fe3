"""ECE-CCKS (Cui et al., 2022): Chinese financial text with typed events and their arguments."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from unrar.cffi.rarfile import RarFile

from ice_jax.data.corpora import Corpus, corpus_file
from ice_jax.records import Document, Event, Relation, Span

ROLES = ("region", "industry", "product")

ECE_CCKS = Corpus(
    name="ece-ccks",
    url="https://raw.githubusercontent.com/cuishiyao96/ECE/"
    "59f21d15fcaebc48d798b99090890de14c5af5bb/data",
    sha256={
        "raw_data.txt": "3b0f18ee35fc3fb3e72e2f8083234f7b883db401662bd8fd5855ef9fb8aff1e1",
        "split_data.rar": "883b85e9da4ef519d678d2c6a141ebdbe2ead43eaa1c33629333f3ed0df6128f",
    },
)


def read_split(split: str) -> Iterator[Document]:
    """The documents of `train`, `dev` or `test`, in the order of the split's list of ids."""
    with corpus_file(ECE_CCKS, "raw_data.txt").open(encoding="utf-8") as lines:
        records = {record["text_id"]: record for record in map(json.loads, lines)}
    archive = RarFile(corpus_file(ECE_CCKS, "split_data.rar"))
    identifiers = archive.read(f"split_data/{split}_ids.txt").decode("utf-8").split()
    return (to_document(records[identifier]) for identifier in identifiers)


def to_document(record: Mapping[str, Any]) -> Document:
    """Converts a CCKS record. It gives no offsets, so arguments take their first occurrence."""
    text = record["text"]
    relations = tuple(
        Relation(cause=_event(pair, "reason", text), effect=_event(pair, "result", text))
        for pair in record["result"]
    )
    return Document(text, relations, id=str(record["text_id"]))


def _event(pair: Mapping[str, str], side: str, text: str) -> Event:
    arguments = {
        role: tuple(Span.find(text, piece) for piece in pair[f"{side}_{role}"].split(",") if piece)
        for role in ROLES
    }
    return Event(type=pair[f"{side}_type"], arguments=arguments)
