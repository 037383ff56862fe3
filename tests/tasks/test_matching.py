import random
from collections import Counter
from fractions import Fraction

import pytest

from ice_jax.tasks import matching
from ice_jax.tasks.matching import best_f1_match


def brute_force(generated, text):
    def rank(run):
        tokens = text[run]
        shared = (Counter(tokens) & Counter(generated)).total()
        f1 = Fraction(2 * shared, len(tokens) + len(generated))
        return f1, tokens == generated, -len(tokens), -run.start

    runs = [slice(start, end) for end in range(len(text) + 1) for start in range(end)]
    return max(runs, key=rank) if set(generated) & set(text) else None


@pytest.mark.parametrize(
    ("generated", "text", "expected"),
    [
        pytest.param([1, 2], [2, 1, 9, 1, 2], slice(3, 5), id="copy before permutation"),
        pytest.param([1, 2], [1, 9, 9, 2], slice(0, 1), id="shortest then leftmost"),
        pytest.param([1, 2, 3, 4], [9, 1, 2, 9, 3, 4], slice(1, 6), id="longer than generated"),
        pytest.param([1, 1, 2], [1, 9, 9, 1, 1, 1], slice(3, 5), id="repeats are counted"),
        pytest.param([1], [2, 3], None, id="nothing shared"),
        pytest.param([], [1], None, id="nothing generated"),
        pytest.param([1], [], None, id="no text"),
    ],
)
def test_examples(generated, text, expected):
    assert best_f1_match(generated, text) == expected


def test_a_copy_is_found_across_sequence_types():
    assert best_f1_match((1, 2), [2, 1, 2]) == slice(1, 3)


@pytest.mark.parametrize("vocabulary", [2, 4, 8, 20])
def test_agrees_with_brute_force(vocabulary):
    rng = random.Random(vocabulary)
    for _ in range(150):
        generated = rng.choices(range(vocabulary), k=rng.randrange(9))
        text = rng.choices(range(vocabulary), k=rng.randrange(18))
        assert best_f1_match(generated, text) == brute_force(generated, text), (generated, text)


def test_lengths_past_the_bound_are_not_searched(monkeypatch):
    lengths = []
    count = matching._shared_counts

    def spy(wanted, text, length):
        lengths.append(length)
        return count(wanted, text, length)

    monkeypatch.setattr(matching, "_shared_counts", spy)
    # F1 is 6/7 at three tokens, so the bound is 2 * 4 / (6/7) - 4 = 5.33.
    assert best_f1_match([1, 2, 3, 4], [1, 2, 3, *[9] * 200, 4]) == slice(0, 3)
    assert max(lengths) == 5
