"""Matrix products with narrow operands and float32 results, in the backward pass too."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def choose_dtype(setting: str) -> str:
    """Resolve `auto` to bfloat16 where the hardware multiplies it natively, else to float32."""
    if setting != "auto":
        return setting
    device = jax.devices()[0]
    if device.platform == "cpu":
        cpu_info = Path("/proc/cpuinfo")
        native = cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()
    else:
        # NVIDIA's GPUs have it from Ampere on; TPUs report no capability and all have it.
        native = not str(getattr(device, "compute_capability", "")).startswith(("5.", "6.", "7."))
    return "bfloat16" if native else "float32"


def matmul(
    a: Float[Array, "*batch m k"],
    b: Float[Array, "*batch k n"] | Float[Array, "*batch n k"],
    dtype: str,
    transpose_b: bool = False,
) -> Float[Array, "*batch m n"]:
    """`a @ b` or `a @ b.T`, with operands rounded to `dtype` and sums kept in float32."""
    batch = a.shape[:-2]
    if len(batch) > 1:
        # Or XLA folds attention's swap of heads and tokens in, and a CPU falls back to float32.
        a, b = (jax.lax.collapse(x, 0, -2) for x in (a, b))
    product = _matmul(a.astype(jnp.float32), b.astype(jnp.float32), dtype, transpose_b)
    return product.reshape(*batch, *product.shape[-2:])


# JAX's own rule would multiply float32 cotangents in float32, at half the speed.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _matmul(a: Array, b: Array, dtype: str, transpose_b: bool) -> Array:
    return _forward(a, b, dtype, transpose_b)[0]


def _forward(a: Array, b: Array, dtype: str, transpose_b: bool) -> tuple[Array, tuple[Array, ...]]:
    a, b = a.astype(dtype), b.astype(dtype)
    return _dot(a, b, transpose_b), (a, b)


def _backward(
    dtype: str, transpose_b: bool, operands: tuple[Array, ...], cotangent: Array
) -> tuple[Array, Array]:
    a, b = operands
    cotangent = cotangent.astype(dtype)
    left, right = (cotangent, a) if transpose_b else (a, cotangent)
    if left.ndim > 2 and left.shape[-1] > right.shape[-1]:
        # Attention: the square of weights is far larger than the other operand or the result.
        b_cotangent = _transposed(_dot(_transposed(right), left, False))
    else:
        b_cotangent = _dot(_transposed(left), right, False)
    return _dot(cotangent, b, not transpose_b), b_cotangent


_matmul.defvjp(_forward, _backward)


def _dot(a: Array, b: Array, transpose_b: bool) -> Array:
    return jnp.einsum(
        "...mk,...nk->...mn" if transpose_b else "...mk,...kn->...mn",
        a,
        b,
        preferred_element_type=jnp.float32,
        precision="highest" if a.dtype == jnp.float32 else None,
    )


def _transposed(x: Float[Array, "*batch m n"]) -> Float[Array, "*batch n m"]:
    """Swap the last two axes, in a way that XLA does not fold into the next product on a CPU.

    Its fast CPU kernels refuse a transposed left operand, and the fallback is float32.
    """
    *batch, rows, columns = x.shape
    if jax.default_backend() != "cpu" or columns % 2:
        return x.mT
    halves = x.reshape(*batch, rows, 2, columns // 2)
    return jnp.moveaxis(halves, -3, -1).reshape(*batch, columns, rows)
