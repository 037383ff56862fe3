"""The edges of words."""

import regex

from ice_jax.records import Span

# Letters and digits of scripts that are written with spaces; in others each character is a word.
_SPACED = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]"
# Hyphenated words and numbers such as 1,000 stay whole.
_WORD = regex.compile(
    rf"(?V1){_SPACED}+(?:(?:-|(?<=\d)[.,:](?=\d)){_SPACED}+)*|(?![\s\x1c-\x1f])\X"
)


def word_offsets(text: str) -> list[tuple[int, int]]:
    """The start and end of every word and punctuation mark."""
    return [match.span() for match in _WORD.finditer(text)]


def inside_word(text: str, offset: int) -> bool:
    """Whether a letter stands on both sides. Chinese and Japanese, from U+2E80 on, never count."""
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and pair.isalpha() and max(pair) < "\u2e80"


def splits_word(text: str, span: Span) -> bool:
    return inside_word(text, span.start) or inside_word(text, span.end)


def whole_words(text: str, span: Span) -> Span:
    start, end = span.start, span.end
    while inside_word(text, start):
        start -= 1
    while inside_word(text, end):
        end += 1
    return Span.at(text, start, end)
