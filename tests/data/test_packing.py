import math

import jax
import numpy as np
import pytest

from ice_jax.data.batching import Example, Source
from ice_jax.data.bundles import Bundles
from ice_jax.data.packing import Packing


def skewed_examples(count):
    """Every token of example n is n + 1."""
    random = np.random.default_rng(count)
    lengths = np.minimum(random.lognormal(4.2, 0.6, count).astype(int) + 1, 256)
    pairs = random.choice([1, 2, 5], count, p=[0.88, 0.11, 0.01])
    return [
        Example([n + 1] * text, (Source([n + 1] * (text + 28), 1),), [n + 1] * (33 * pairs[n]))
        for n, text in enumerate(lengths)
    ]


def numbers(batch):
    """The examples of a batch, after checking that each stands whole in one row's segment."""
    source, found = batch.sources[0], []
    for row, weights in enumerate(batch.weights):
        for segment in np.flatnonzero(weights) + 1:
            in_source = source.layout.segments[row] == segment
            (number,) = {*source.ids[row, in_source]}
            assert {*batch.target_ids[row, batch.target_layout.segments[row] == segment]} == {
                number
            }
            assert source.layout.positions[row, in_source].tolist() == list(range(in_source.sum()))
            found.append(number)
    return found


@pytest.mark.parametrize(("count", "batch_size"), [(1, 16), (5, 1), (17, 16), (33, 4), (300, 16)])
def test_an_epoch_holds_each_example_once_in_the_usual_number_of_steps(count, batch_size):
    batches = list(Packing(skewed_examples(count), batch_size, 2).epoch(np.random.default_rng(0)))
    assert len(batches) == math.ceil(count / batch_size)
    assert sorted(n for batch in batches for n in numbers(batch)) == list(range(1, count + 1))
    assert all(b.weights.sum() == pytest.approx(1) and len(b.weights) % 2 == 0 for b in batches)


def test_a_run_has_three_shapes_little_padding_and_new_batches_each_epoch():
    packing = Packing(skewed_examples(2000), 16)
    first, second = (list(packing.epoch(np.random.default_rng(seed))) for seed in (0, 1))
    assert len({str(jax.tree.map(np.shape, batch)) for batch in first + second}) == 3
    lengths = np.array([len(e.sources[0].ids) for e in skewed_examples(2000)]).reshape(-1, 16)
    padding_to_the_longest = (lengths.max(axis=1, keepdims=True) - lengths).sum()
    assert sum((b.sources[0].ids == 0).sum() for b in first) < padding_to_the_longest / 5
    repeated = {frozenset(numbers(b)) for b in first} & {frozenset(numbers(b)) for b in second}
    assert len(repeated) < 3


def test_a_bundle_stays_in_one_batch():
    examples = [example._replace(text=()) for example in skewed_examples(30)]
    bundles = [lambda random, at=at: examples[at : at + 3] for at in range(0, 30, 3)]
    batches = [sorted(numbers(b)) for b in Bundles(bundles, 4).epoch(np.random.default_rng(0))]
    assert [len({(n - 1) // 3 for n in batch}) for batch in batches] == [4, 4, 2]
    assert sorted(n for batch in batches for n in batch) == list(range(1, 31))


def test_texts_with_several_short_relations_are_mixed_with_the_rest():
    examples = [
        Example([], (Source([n + 1] * 30, 1),), [n + 1] * (22 if n < 32 else 1)) for n in range(320)
    ]
    batches = Packing(examples, 16).epoch(np.random.default_rng(0))
    assert max(sum(n <= 32 for n in numbers(batch)) for batch in batches) < 8
