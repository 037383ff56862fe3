"""Text to tokens and back to spans, by offsets. Nothing is ever detokenized."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import tokenizers
from jaxtyping import Int

from ice_jax.data.words import splits_word, word_offsets
from ice_jax.errors import UserError
from ice_jax.records import Span

TOKENIZER_FILE = "tokenizer.json"
# JSON can carry half a surrogate pair, which no tokenizer takes.
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclasses.dataclass(frozen=True)
class Tokenized:
    """Some consecutive tokens of a text. Offsets always refer to the whole text."""

    text: str
    ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, "tokens 2"]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, tokens: slice | np.ndarray) -> "Tokenized":
        return Tokenized(self.text, self.ids[tokens], self.offsets[tokens])

    def covering(self, span: Span) -> slice | None:
        """The tokens that the span touches."""
        starts, ends = self.offsets.T
        touched = np.flatnonzero((starts < span.end) & (ends > span.start))
        return slice(int(touched[0]), int(touched[-1]) + 1) if len(touched) else None

    def span(self, tokens: slice) -> Span | None:
        """The text under some tokens, less the white space that they took in at either end."""
        offsets = self.offsets[tokens]
        start, end = int(offsets[:, 0].min()), int(offsets[:, 1].max())
        piece = self.text[start:end]
        start += len(piece) - len(piece.lstrip())
        return Span.at(self.text, start, start + len(piece.strip())) if piece.strip() else None

    def find(self, ids: Sequence[int]) -> Span | None:
        """Where these tokens first stand as whole words or, failing that, at all."""
        if not 0 < len(ids) <= len(self):
            return None
        runs = np.lib.stride_tricks.sliding_window_view(self.ids, len(ids))
        starts = np.flatnonzero((runs == ids).all(axis=1))
        spans = filter(None, (self.span(slice(start, start + len(ids))) for start in starts))
        return min(spans, key=lambda span: splits_word(self.text, span), default=None)

    def with_stand_ins(self, unknown_id: int, stand_ins: Sequence[int]) -> "Tokenized":
        """Give each unknown string a token of its own, so that copying tells them apart."""
        ids = self.ids.copy()
        numbers: dict[str, int] = {}
        for at in np.flatnonzero(ids == unknown_id):
            number = numbers.setdefault(self.text[slice(*self.offsets[at])], len(numbers))
            ids[at] = stand_ins[number % len(stand_ins)]
        return Tokenized(self.text, ids, self.offsets)

    def windows(self, size: int) -> list["Tokenized"]:
        """Runs of at most `size` tokens that overlap by a quarter or more and leave nothing out."""
        if not len(self) or self.text.isspace():
            return []
        if len(self) <= size:
            return [self]
        starts = [*range(0, len(self) - size, size - size // 4), len(self) - size]
        return [self[start : start + size] for start in starts]


class Tokenizer:
    """A pretrained tokenizer for which text is always text, even where it spells `</s>`."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        self._backend = backend
        frame = backend.encode("").ids
        if not frame:
            raise UserError("The model's tokenizer has no end-of-text token.")
        *self.prefix, self.end_id = frame
        unknown = (backend.token_to_id(token) for token in ("[UNK]", "<unk>"))
        self.unknown_id = next((token for token in unknown if token is not None), self.end_id)

    @classmethod
    def load(cls, folder: Path) -> Self:
        backend = _read_backend(folder)
        normalizer = backend.normalizer
        # Chinese BERT has no capitals in its vocabulary, yet keeps them, so "PVC" would be unknown.
        if isinstance(normalizer, tokenizers.normalizers.BertNormalizer):
            normalizer.lowercase |= backend.token_to_id("A") is None
        return cls(backend)

    def vocabulary(self) -> list[tuple[str, int]]:
        return sorted(self._backend.get_vocab().items())

    def serialised(self) -> str:
        return self._backend.to_str()

    def __call__(self, texts: Sequence[str]) -> list[Tokenized]:
        cleaned = [_SURROGATE.sub("\ufffd", text) for text in texts]
        encodings = self._backend.encode_batch(cleaned, add_special_tokens=False)
        return [
            self._tokenized(text, encoding) for text, encoding in zip(texts, encodings, strict=True)
        ]

    def by_word(self, texts: Sequence[str]) -> list[Tokenized]:
        """Tokens that do not depend on how a text is spaced, each with its whole word's offsets.

        Every word and punctuation mark is encoded after one space, so "rose ." reads as "rose.".
        """
        offsets = [np.array(word_offsets(text), np.int32).reshape(-1, 2) for text in texts]
        pairs = list(zip(texts, offsets, strict=True))
        spaced = self(["".join(f" {text[a:b]}" for a, b in words) for text, words in pairs])
        results = []
        for (text, words), tokens in zip(pairs, spaced, strict=True):
            ends = np.cumsum(words[:, 1] - words[:, 0] + 1)
            owners = np.searchsorted(ends, tokens.offsets[:, 0], side="right")
            results.append(Tokenized(text, tokens.ids, words[np.minimum(owners, len(words) - 1)]))
        return results

    def spell(self, words: str) -> tuple[int, ...]:
        """The tokens of some words as they stand in mid-sentence."""
        return tuple(self([f" {words}"])[0].ids.tolist())

    def _tokenized(self, text: str, encoding: tokenizers.Encoding) -> Tokenized:
        ids = np.array(encoding.ids, np.int32)
        # T5's vocabulary holds "</s>" as an ordinary piece, which would end a copied span.
        ids[ids == self.end_id] = self.unknown_id
        return Tokenized(text, ids, np.array(encoding.offsets, np.int32).reshape(-1, 2))


def _read_backend(folder: Path) -> tokenizers.Tokenizer:
    if (folder / TOKENIZER_FILE).exists():
        try:
            return tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        except Exception as error:  # The library raises nothing narrower.
            raise UserError(f"{folder / TOKENIZER_FILE} is not a tokenizer: {error}") from error
    # Without any of these, AutoTokenizer would return one that knows five tokens.
    if not any((folder / name).exists() for name in ("vocab.txt", "vocab.json", "spiece.model")):
        raise UserError(f"{folder} has no {TOKENIZER_FILE} and no vocabulary file.")
    import transformers  # Takes seconds, so only older checkpoints pay for it.

    return transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer
