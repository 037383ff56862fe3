import jax
import numpy as np
import pytest

from ice_jax.models.dropout import Dropout

ROWS, WIDTH = 16, 8192
HIDDEN_RATE, ATTENTION_RATE = 0.1, 0.4
INPUT = np.random.default_rng(0).uniform(1, 2, (ROWS, WIDTH)).astype(np.float32)


@jax.jit
def _three_calls(seed, x):
    dropout = Dropout(jax.random.key(seed), HIDDEN_RATE, ATTENTION_RATE)
    return dropout.hidden(x), dropout.hidden(x), dropout.attention(x)


def three_calls(seed):
    return np.stack(_three_calls(seed, INPUT))


def assert_independent(masks):
    """No two are correlated by more than five standard errors."""
    correlations = np.corrcoef(masks)[np.triu_indices(len(masks), 1)]
    assert np.abs(correlations).max() < 5 / np.sqrt(masks.shape[1])


@pytest.mark.parametrize(("call", "rate"), [(0, HIDDEN_RATE), (2, ATTENTION_RATE)])
def test_rate_and_scale(call, rate):
    output = three_calls(0)[call]
    kept = output != 0
    assert 1 - kept.mean() == pytest.approx(rate, abs=4 * np.sqrt(rate * (1 - rate) / kept.size))
    np.testing.assert_allclose(output[kept], INPUT[kept] / (1 - rate), rtol=1e-6)


def test_masks_are_independent_across_rows_calls_and_keys():
    masks = np.stack([three_calls(seed) == 0 for seed in range(3)])
    assert_independent(masks.reshape(-1, WIDTH))
    assert_independent(masks.reshape(-1, ROWS * WIDTH))


def test_a_mask_is_no_shifted_copy_of_itself_or_of_another():
    masks = np.concatenate([three_calls(seed)[:2] == 0 for seed in (0, 1)]).reshape(4, -1)
    assert_independent(np.stack([np.roll(mask, shift) for mask in masks for shift in range(4)]))


def test_the_same_key_gives_the_same_masks():
    again = jax.jit(lambda x: Dropout(jax.random.key(7), HIDDEN_RATE).hidden(x))(INPUT)
    np.testing.assert_array_equal(again, three_calls(7)[0])


def test_nothing_changes_without_a_key_or_a_rate():
    for dropout in (Dropout(None, 0.5, 0.5), Dropout(jax.random.key(0))):
        np.testing.assert_array_equal(dropout.attention(dropout.hidden(INPUT)), INPUT)
