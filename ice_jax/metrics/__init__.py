"""Scores predicted records against gold ones. `docs/scores.md` defines every score."""

from ice_jax.metrics.scores import Scores, format_scores, score, span_breakdown

__all__ = ["Scores", "format_scores", "score", "span_breakdown"]
