"""The span scores that cover every document, so that an invented relation costs something."""

from collections.abc import Sequence

from ice_jax.metrics.alignment import Aligned
from ice_jax.metrics.counts import compare_multisets, total
from ice_jax.records import Relation, Span


def strict(documents: Sequence[Aligned]) -> dict[str, float]:
    """Counts the relations whose cause and effect both have exactly the gold offsets."""
    return total(
        compare_multisets(map(_spans, document.gold), map(_spans, document.predicted))
        for document in documents
    ).percentages()


def sentence(documents: Sequence[Aligned]) -> dict[str, float]:
    """Counts the documents rightly said to have a relation."""
    gold = [index for index, document in enumerate(documents) if document.gold]
    predicted = [index for index, document in enumerate(documents) if document.predicted]
    return compare_multisets(gold, predicted).percentages()


def _spans(relation: Relation) -> tuple[Span | None, Span | None]:
    return relation.cause.span, relation.effect.span
