import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ice_jax.models.products import matmul


def exact(a, b, cotangent, transpose_b):
    """The product and both gradients, in float64."""
    a, b, cotangent = (x.astype(np.float64) for x in (a, b, cotangent))
    if transpose_b:
        return a @ b.mT, cotangent @ b, cotangent.mT @ a
    return a @ b, cotangent @ b.mT, a.mT @ cotangent


@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize(
    ("batch", "m", "k", "n"),
    [((), 24, 64, 40), ((), 5, 33, 7), ((2, 3), 20, 8, 20), ((2, 3), 20, 20, 8)],
    ids=["linear", "odd", "attention-scores", "attention-values"],
)
def test_product_and_gradients_in_both_precisions(batch, m, k, n, transpose_b):
    random = np.random.default_rng(0)
    shapes = (m, k), (n, k) if transpose_b else (k, n), (m, n)
    arrays = [random.standard_normal((*batch, *shape), np.float32) for shape in shapes]

    def with_gradients(a, b, cotangent, dtype):
        product, backward = jax.vjp(lambda a, b: matmul(a, b, dtype, transpose_b), a, b)
        return product, *backward(cotangent)

    run = jax.jit(lambda *given: [with_gradients(*given, d) for d in ("float32", "bfloat16")])
    full = exact(*arrays, transpose_b)
    rounded = exact(*(x.astype(jnp.bfloat16) for x in arrays), transpose_b)
    results = zip(*jax.device_get(run(*arrays)), full, rounded, strict=True)
    for wide, narrow, from_full, from_rounded in results:
        assert wide.dtype == narrow.dtype == np.float32
        np.testing.assert_allclose(wide, from_full, rtol=1e-5, atol=1e-5)
        assert np.linalg.norm(narrow - wide) < 2**-8 * np.linalg.norm(wide)
        # Only the operands are rounded: not the sums, nor the result.
        np.testing.assert_allclose(narrow, from_rounded, rtol=1e-5, atol=1e-5)
