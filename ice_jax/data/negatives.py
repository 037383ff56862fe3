"""Texts with no relation, made from a corpus that has too few."""

import random
from collections.abc import Iterator, Sequence

import regex

from ice_jax.records import Document, Event

_MARK = r"[\p{Terminal_Punctuation}--、]"  # The Chinese comma for lists ends no clause.
# Nor does a mark between digits, as in 1,000 or 3.5.
_CLAUSE = regex.compile(rf"(?V1)((?:[^{_MARK}]|(?<=\d)[.,:](?=\d))+)({_MARK}*)")
_SHORTEST, _LONGEST = 6, 120  # Characters in a clause.
_CLAUSES_JOINED = (1, 2, 2, 3)


def made_from(documents: Sequence[Document], share: float) -> list[Document]:
    """What is lacking for `share` of a text with no relation for each with one.

    Each is a few clauses that have nothing to do with each other.
    A clause that lacks one side of each of its text's relations seldom states any. Neighbouring
    ones often do, unlabelled, so a text is put together from clauses of different texts.
    """
    causal = [document for document in documents if document.relations]
    lacking = round(share * len(causal)) - (len(documents) - len(causal))
    clauses = [clause for document in documents if lacking > 0 for clause in _clauses(document)]
    chooser, made = random.Random(0), []
    for _ in range(lacking if clauses else 0):
        *leading, (last, _) = chooser.choices(clauses, k=chooser.choice(_CLAUSES_JOINED))
        # It ends as a real text does, or the last mark would tell the two kinds apart.
        ending = "".join(mark for _, mark in _CLAUSE.findall(chooser.choice(documents).text)[-1:])
        made.append(Document("".join([*map("".join, leading), last, ending]).strip(), ()))
    return made


def _clauses(document: Document) -> Iterator[tuple[str, str]]:
    """Each with the mark that ends it."""
    relations = document.relations or ()
    for words, mark in _CLAUSE.findall(document.text):
        one_sided = all(_absent(r.cause, words) or _absent(r.effect, words) for r in relations)
        if mark and one_sided and _SHORTEST <= len(words) <= _LONGEST:
            yield words, mark


def _absent(event: Event, clause: str) -> bool:
    """An event without arguments could be anywhere."""
    names = [span.text for spans in event.arguments.values() for span in spans]
    return bool(names) and not any(name in clause for name in names)
