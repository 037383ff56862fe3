"""Examples, and the fixed-shape arrays that rows of them are written into."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from ice_jax.models.backbone import Layout


class Source(NamedTuple):
    """One model's input for an example."""

    ids: Sequence[int]
    text_start: int
    groups: Sequence[tuple[int, int]] = ()  # The first and last position of each slot's markers.


class Example(NamedTuple):
    text: Sequence[int]
    sources: tuple[Source, ...]  # The trained model's, then each teacher's.
    target: Sequence[int] = ()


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
    weights = _filled([[[1]] * len(row) for row in rows], shape.rows, shape.examples)
    return Batch(
        sources=tuple(_sources(rows, shape, model) for model in range(len(shape.sources))),
        text_ids=_filled(texts, shape.rows, shape.text),
        text_segments=_layout(texts, shape.rows, shape.text).segments,
        target_ids=_filled(targets, shape.rows, shape.target),
        target_layout=_layout(targets, shape.rows, shape.target),
        weights=(weights / weights.sum()).astype(np.float32),
    )


def _sources(rows: Sequence[Row], shape: Shape, model: int) -> SourceBatch:
    ids = [[example.sources[model].ids for example in row] for row in rows]
    columns, firsts, lasts = ([[] for _ in rows] for _ in range(3))  # type: ignore[var-annotated]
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


def _filled(rows: Sequence[Sequence[Sequence[int]]], height: int, width: int) -> Any:
    array = np.zeros((height, width), np.int32)
    for index, row in enumerate(rows):
        if row:
            values = np.concatenate(row)
            array[index, : len(values)] = values
    return array
