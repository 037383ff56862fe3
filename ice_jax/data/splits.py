"""The labelled documents that a run trains on and is scored on."""

import hashlib
import json
from collections.abc import Sequence

from ice_jax import config
from ice_jax.data.inputs import is_corpus, read_documents
from ice_jax.errors import UserError
from ice_jax.records import Document

_HELD_OUT_SHARE = 10


def read_splits(settings: config.Data) -> tuple[list[Document], list[Document]]:
    """Without a dev input, a corpus gives its own and a file gives up a tenth of its texts."""
    train = _labelled(settings.train)
    if settings.dev:
        return train, _labelled(settings.dev)
    if is_corpus(settings.train) and settings.train.endswith(":train"):
        return train, _labelled(settings.train.removesuffix("train") + "dev")
    texts = sorted({document.text for document in train}, key=_digest)
    if len(texts) < 2:
        raise UserError(f"{settings.train} has one text, too few to split. Give data.dev.")
    held_out = set(texts[: max(1, len(texts) // _HELD_OUT_SHARE)])
    return [d for d in train if d.text not in held_out], [d for d in train if d.text in held_out]


def digest(documents: Sequence[Document]) -> str:
    """Changes with the texts and labels, and with nothing else about their file."""
    return _digest([Document(d.text, d.relations).to_dict() for d in documents])[:16]


def _labelled(source: str) -> list[Document]:
    documents = [d for d in read_documents(source) if d.relations is not None]
    if not documents:
        raise UserError(f'{source} has no labelled record; a labelled one has "relations".')
    return documents


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
