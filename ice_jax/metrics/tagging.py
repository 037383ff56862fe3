"""A relation as the CNC scorers see it: labelled runs of words, read back from BIO tags."""

from collections.abc import Sequence
from typing import NamedTuple

from ice_jax.records import Relation, Span

LABELS = ("cause", "effect", "signal")


class Chunk(NamedTuple):
    """A labelled run of words, from `first` to `last` inclusive."""

    label: str
    first: int
    last: int


class Rows(NamedTuple):
    """A relation's chunks. The signal has a row of its own, as it may lie inside an event."""

    events: tuple[Chunk, ...] = ()
    signal: tuple[Chunk, ...] = ()


class _Tag(NamedTuple):
    label: str
    begins: bool


def to_rows(relation: Relation, text: str) -> Rows:
    return Rows(
        events=_read_chunks(_event_tags(relation, text)),
        signal=_read_chunks(_signal_tags(relation.signal or (), text)),
    )


def _touched_words(span: Span | None, text: str) -> range:
    """The indices in `text.split(" ")` from the first word that the span touches to the last."""
    if span is None or not span.text.strip(" "):
        return range(0)
    start = span.end - len(span.text.lstrip(" "))
    first = text.count(" ", 0, start)
    return range(first, first + span.text.strip(" ").count(" ") + 1)


def _event_tags(relation: Relation, text: str) -> list[_Tag | None]:
    # Like the official scorers, heed one boundary a word. So a one-word span never closes.
    boundaries: dict[int, _Tag] = {}
    for label, event in (("cause", relation.cause), ("effect", relation.effect)):
        if words := _touched_words(event.span, text):
            boundaries.setdefault(words[0], _Tag(label, begins=True))
            boundaries.setdefault(words[-1], _Tag(label, begins=False))
    tags: list[_Tag | None] = []
    continuation = None
    for word in range(text.count(" ") + 1):
        boundary = boundaries.get(word)
        tags.append(boundary or continuation)
        if boundary:
            continuation = _Tag(boundary.label, begins=False) if boundary.begins else None
    return tags


def _signal_tags(pieces: Sequence[Span], text: str) -> list[_Tag | None]:
    runs = [words for piece in pieces if (words := _touched_words(piece, text))]
    covered = {word for words in runs for word in words}
    openings = {words[0] for words in runs}
    return [
        _Tag("signal", begins=word in openings) if word in covered else None
        for word in range(text.count(" ") + 1)
    ]


def _read_chunks(tags: Sequence[_Tag | None]) -> tuple[Chunk, ...]:
    chunks: list[Chunk] = []
    for word, (previous, tag) in enumerate(zip([None, *tags], tags, strict=False)):
        if tag is None:
            continue
        if tag.begins or previous is None or previous.label != tag.label:
            chunks.append(Chunk(tag.label, word, word))
        else:
            chunks[-1] = chunks[-1]._replace(last=word)
    return tuple(chunks)
