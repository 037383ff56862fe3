"""Examples, and the fixed-shape arrays that rows of them are written into."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

STARTS_WORD, ENDS_WORD = 1, 2


class Layout(NamedTuple):
    """Where the tokens of a batch stand. A row may hold several examples, one after another."""

    positions: Int[Array, "rows length"]  # From 0 within each example.
    segments: Int[Array, "rows length"]  # The example's number in its row, from 1; 0 is padding.


class Source(NamedTuple):
    """One model's input for an example."""

    ids: Sequence[int]
    text_start: int
    groups: Sequence[tuple[int, int]] = ()  # The first and last position of each slot's markers.


class Example(NamedTuple):
    text: Sequence[int]
    sources: tuple[Source, ...]  # The trained model's, then each teacher's.
    target: Sequence[int] = ()
    edges: Sequence[
        int
    ] = ()  # For pointers: STARTS_WORD and ENDS_WORD, for each token of the text.
    # A batch's loss is the mean of its examples', weighed by `share`, each times its `scale`.
    share: float = 1.0
    scale: float = 1.0


class Groups(NamedTuple):
    """Runs of positions in a row, both ends included. Segment 0 marks an unused entry."""

    firsts: Int[Array, "rows groups"]
    lasts: Int[Array, "rows groups"]
    segments: Int[Array, "rows groups"]


class SourceBatch(NamedTuple):
    ids: Int[Array, "rows source"]
    layout: Layout
    text_columns: Int[Array, "rows text"]  # Where each of the text's tokens stands in `ids`.
    groups: Groups


class Batch(NamedTuple):
    sources: tuple[SourceBatch, ...]
    text_ids: Int[Array, "rows text"]
    text_segments: Int[Array, "rows text"]
    text_edges: Int[Array, "rows text"]
    target_ids: Int[Array, "rows target"]
    target_layout: Layout
    weights: Float[Array, "rows examples"]  # Each example's share in the batch's loss.


class Shape(NamedTuple):
    """The sizes of a batch's arrays. Each distinct shape is compiled once."""

    rows: int
    examples: int
    text: int
    target: int
    sources: tuple[int, ...]
    groups: tuple[int, ...]


Row = Sequence[Example]


def collate(rows: Sequence[Row], shape: Shape) -> Batch:
    """Write each row's examples one after another, as NumPy arrays; the rest is padding."""
    texts = [[example.text for example in row] for row in rows]
    targets = [[example.target for example in row] for row in rows]
    shares = sum(example.share for row in rows for example in row)
    weights = [[[example.share * example.scale / shares] for example in row] for row in rows]
    return Batch(
        sources=tuple(_sources(rows, shape, model) for model in range(len(shape.sources))),
        text_ids=_filled(texts, shape.rows, shape.text),
        text_segments=_layout(texts, shape.rows, shape.text).segments,
        text_edges=_filled([[e.edges for e in row] for row in rows], shape.rows, shape.text),
        target_ids=_filled(targets, shape.rows, shape.target),
        target_layout=_layout(targets, shape.rows, shape.target),
        weights=_filled(weights, shape.rows, shape.examples, np.float32),
    )


def bucket(length: int) -> int:
    """The next of 64, 96, 128, 192, 256, 384 and so on."""
    power = max(64, 1 << (length - 1).bit_length())
    return power * 3 // 4 if 64 < power * 3 // 4 >= length else power


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _sources(rows: Sequence[Row], shape: Shape, model: int) -> SourceBatch:
    ids = [[example.sources[model].ids for example in row] for row in rows]
    columns: list[list[np.ndarray]] = [[] for _ in rows]
    firsts: list[list[list[int]]] = [[] for _ in rows]
    lasts: list[list[list[int]]] = [[] for _ in rows]
    for index, row in enumerate(rows):
        offset = 0
        for example in row:
            source = example.sources[model]
            columns[index].append(offset + source.text_start + np.arange(len(example.text)))
            firsts[index].append([offset + first for first, _ in source.groups])
            lasts[index].append([offset + last for _, last in source.groups])
            offset += len(source.ids)
    size, group_size = (shape.rows, shape.sources[model]), (shape.rows, shape.groups[model])
    return SourceBatch(
        ids=_filled(ids, *size),
        layout=_layout(ids, *size),
        text_columns=_filled(columns, shape.rows, shape.text),
        groups=Groups(
            _filled(firsts, *group_size),
            _filled(lasts, *group_size),
            _layout(firsts, *group_size).segments,
        ),
    )


def _layout(rows: Sequence[Sequence[Sequence[int]]], height: int, width: int) -> Layout:
    positions = [[range(len(run)) for run in row] for row in rows]
    segments = [[[number] * len(run) for number, run in enumerate(row, 1)] for row in rows]
    return Layout(_filled(positions, height, width), _filled(segments, height, width))


def _filled(rows: Sequence[Sequence[Any]], height: int, width: int, dtype: Any = np.int32) -> Any:
    array = np.zeros((height, width), dtype)
    for index, row in enumerate(rows):
        if row:
            values = np.concatenate(row)
            array[index, : len(values)] = values
    return array
