"""Read text and extract what caused what."""

from typing import TYPE_CHECKING, Any

from ice_jax.errors import UserError
from ice_jax.records import Document, Event, Relation, Span

if TYPE_CHECKING:
    from ice_jax.extractor import Extractor

__all__ = ["Document", "Event", "Extractor", "Relation", "Span", "UserError"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that records and scores load without JAX.
    if name == "Extractor":
        from ice_jax.extractor import Extractor

        return Extractor
    raise AttributeError(f"module 'ice_jax' has no attribute '{name}'")
