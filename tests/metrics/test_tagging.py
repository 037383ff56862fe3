import pytest

from ice_jax.metrics.tagging import to_rows
from ice_jax.records import Event, Relation, Span

TEXT = "aa bb cc dd ee ff"


def rows(cause, effect, signal=(), text=TEXT):
    events = (Event(span=piece and Span.find(text, piece)) for piece in (cause, effect))
    return to_rows(Relation(*events, tuple(Span.find(text, piece) for piece in signal)), text)


@pytest.mark.parametrize(
    ("cause", "effect", "chunks"),
    [
        ("aa bb", "dd ee", [("cause", 0, 1), ("effect", 3, 4)]),
        ("a b", " dd e", [("cause", 0, 1), ("effect", 3, 4)]),
        ("bb cc ", None, [("cause", 1, 2)]),
        (" ", None, []),
        # One-word spans run on, up to the next boundary or the end.
        ("aa", "dd", [("cause", 0, 2), ("effect", 3, 5)]),
        # The cause closes in the word where the effect opens, so only the effect's end is seen.
        ("aa b", "b cc dd", [("cause", 0, 1), ("effect", 3, 3)]),
        ("aa bb cc dd ee", "bb cc", [("cause", 0, 0), ("effect", 1, 2), ("cause", 4, 4)]),
    ],
)
def test_the_event_row_is_that_of_the_official_scorers(cause, effect, chunks):
    assert list(rows(cause, effect).events) == chunks


def test_signal_pieces_close_and_stay_apart_inside_an_event():
    tagged = rows("aa bb cc dd", "ee ff", signal=["bb cc", "aa"])
    assert tagged.signal == (("signal", 0, 0), ("signal", 1, 2))
    assert tagged.events == (("cause", 0, 3), ("effect", 4, 5))


def test_only_single_spaces_separate_words():
    assert rows("b\tc  d", None, text="a b\tc  d e").events == (("cause", 1, 3),)
