"""The edges of words, in scripts that put spaces between them."""

from ice_jax.records import Span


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
