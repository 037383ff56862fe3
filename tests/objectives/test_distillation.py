import jax
import numpy as np
import pytest

from ice_jax.objectives.distillation import teacher_weights

weights_of = jax.jit(teacher_weights, static_argnums=1)
# For two examples. The softmaxes of the first are 1/4 and 3/4, or 1/8, 3/8 and 4/8.
LOSSES = np.log([[1, 5], [3, 5], [4, 5]], dtype=np.float32)


@pytest.mark.parametrize(
    "expected",
    [
        [[1, 1]],
        [[3 / 4, 1 / 2], [1 / 4, 1 / 2]],
        [[7 / 16, 1 / 3], [5 / 16, 1 / 3], [4 / 16, 1 / 3]],
    ],
    ids=len,
)
def test_adaptive_weights_favour_the_teacher_with_less_loss(expected):
    np.testing.assert_allclose(weights_of(LOSSES[: len(expected)], True), expected, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_otherwise_teachers_count_equally(count):
    np.testing.assert_allclose(weights_of(LOSSES[:count], False), np.full((count, 2), 1 / count))


def test_losses_too_large_to_exponentiate_still_give_weights():
    losses = np.array([[900, 2000], [1900, 2000]], np.float32)
    np.testing.assert_array_equal(weights_of(losses, True), [[1, 0.5], [0, 0.5]])


def test_weights_have_no_gradient():
    assert not jax.jit(jax.grad(lambda losses: teacher_weights(losses, True)[0, 0]))(LOSSES).any()
