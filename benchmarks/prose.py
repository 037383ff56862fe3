"""Write a span corpus with its punctuation rejoined, as people type it, and its labels moved along.

python benchmarks/prose.py cnc-v2:dev > prose.jsonl
"""

import itertools
import re
import sys

from ice_jax.data.files import write_records
from ice_jax.data.inputs import read_documents
from ice_jax.records import Document, Event, Relation, Span

# Every edit keeps the text's length and marks what is to go, so that offsets are easy to move.
GONE = "\0"
EDITS = (
    (r"`` ", f'"{GONE}{GONE}'),
    (r" ''", f'{GONE}{GONE}"'),
    (r'" ([^"]*) "', f'"{GONE}\\1{GONE}"'),
    (r"(?<=\u2019) (?=(?:s|t|d|m|re|ve|ll)\b)", GONE),
    (r" (?=[,.:;!?%)\]\u201d\u2019]|'(?:s|d|m|re|ve|ll)\b|n't)", GONE),
    (r"(?<=[(\[\u201c\u2018$#]) ", GONE),
)


def rejoined(document: Document) -> Document:
    marked = document.text
    for pattern, replacement in EDITS:
        marked = re.sub(pattern, replacement, marked)
    text = marked.replace(GONE, "")
    places = [0, *itertools.accumulate(character != GONE for character in marked)]

    def moved(span: Span) -> Span:
        return Span.at(text, places[span.start], places[span.end])

    relations = tuple(
        Relation(
            Event(span=moved(relation.cause.span)),
            Event(span=moved(relation.effect.span)),
            tuple(map(moved, relation.signal)),
        )
        for relation in document.relations
    )
    return Document(text, relations, document.id)


if __name__ == "__main__":
    labelled = (d for d in read_documents(sys.argv[1]) if d.relations is not None)
    write_records(map(rejoined, labelled), None)
