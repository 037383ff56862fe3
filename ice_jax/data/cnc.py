"""The Causal News Corpus (Tan et al., 2022, 2023): English news with tagged spans."""

import ast
import csv
import re
from collections.abc import Iterator, Mapping

from ice_jax.data.corpora import Corpus, corpus_file
from ice_jax.records import Document, Event, Relation, Span

_URL = (
    "https://raw.githubusercontent.com/tanfiona/CausalNewsCorpus/"
    "4796c7e89d9b346f8e1280dac441dacde2be6b86/data"
)
_FILES = {
    "train": "train_subtask2_grouped.csv",
    "dev": "dev_subtask2_grouped.csv",
    "test": "test_subtask2_text.csv",
}
_TAG = re.compile(r"<(?P<closing>/?)(?P<name>ARG[01]|SIG\d+)>")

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
    with corpus_file(corpus, _FILES[split]).open(encoding="utf-8-sig", newline="") as lines:
        rows = list(csv.DictReader(lines))
    # Most causal sentences of V1 carry no spans, and neither version publishes test labels.
    fully_labelled = corpus == CNC_V2 and split != "test"
    return (to_document(row, fully_labelled=fully_labelled) for row in rows)


def to_document(row: Mapping[str, str], *, fully_labelled: bool) -> Document:
    """Converts a grouped row. One without spans is a negative only if `fully_labelled`."""
    tagged_copies = ast.literal_eval(row["causal_text_w_pairs"] or "[]")
    relations = tuple(_relation(tagged, row["text"]) for tagged in tagged_copies)
    return Document(row["text"], relations if relations or fully_labelled else None, row["index"])


def _relation(tagged: str, text: str) -> Relation:
    spans = _tagged_spans(tagged, text)
    cause, effect = spans.pop("ARG0"), spans.pop("ARG1")
    # The numbers of the signal's pieces do not always follow the text.
    signal = tuple(sorted(spans.values(), key=lambda span: span.start))
    return Relation(Event(span=cause), Event(span=effect), signal)


def _tagged_spans(tagged: str, text: str) -> dict[str, Span]:
    starts: dict[str, int] = {}
    spans: dict[str, Span] = {}
    markup_length = 0
    for tag in _TAG.finditer(tagged):
        offset = tag.start() - markup_length
        markup_length += len(tag.group())
        if tag["closing"]:
            spans[tag["name"]] = Span.at(text, starts[tag["name"]], offset)
        else:
            starts[tag["name"]] = offset
    return spans
