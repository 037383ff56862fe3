"""IPOT against a linear program and against ott-jax. All problems are solved in one `vmap`."""

import functools
from typing import NamedTuple

import jax
import numpy as np
import pytest
import scipy.optimize
import scipy.spatial
from ott.geometry import costs, pointcloud
from ott.solvers import linear

from ice_jax.objectives.transport import cosine_cost, ipot

N, M, WIDTH = 9, 12, 6
BETA = 0.5
CONVERGED = 20_000
# After t iterations IPOT's plan is as sharp as Sinkhorn's with an epsilon of beta / t.
EPSILON = 1e-3


class Problem(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    x_mask: np.ndarray
    y_mask: np.ndarray


def make_problems():
    random = np.random.default_rng(0)

    def points(count):
        return random.standard_normal((count, WIDTH), np.float32)

    def scattered(given, size):
        """The points in random places among masked ones."""
        padded, mask = points(size), random.permutation(size) < len(given)
        padded[mask] = given
        return padded, mask

    def problem(x, y):
        (x, x_mask), (y, y_mask) = scattered(x, N), scattered(y, M)
        return Problem(x, y, x_mask, y_mask)

    sizes = [
        (N, M),
        (9, 9),
        (5, 5),
        (3, 11),
        (8, 2),
        (1, 7),
        (6, 1),
        (1, 1),
        (0, 5),
        (4, 0),
        (0, 0),
    ]
    same, zero = points(6), np.zeros((1, WIDTH), np.float32)
    return {f"{n}-by-{m}": problem(points(n), points(m)) for n, m in sizes} | {
        "same-points": problem(same, same[::-1]),
        "one-point-repeated": problem(same[[0] * 4], same[[0] * 7]),
        "twins": problem(same[[0, 0, 1, 2]], points(5)),
        "zero-vector": problem(np.concatenate([zero, points(4)]), points(7)),
        "only-zero-vectors": problem(zero[[0] * 3], zero[[0] * 2]),
    }


PROBLEMS = make_problems()
EMPTY = [name for name, p in PROBLEMS.items() if not (p.x_mask.any() and p.y_mask.any())]
SOLVABLE = [name for name in PROBLEMS if name not in EMPTY]


def distance(x, y, x_mask, y_mask, *settings):
    return ipot(cosine_cost(x, y), x_mask, y_mask, *settings)


def sinkhorn(x, y, x_mask, y_mask):
    geometry = pointcloud.PointCloud(x, y, cost_fn=costs.Cosine(), epsilon=EPSILON)
    masses = (mask / mask.sum() for mask in (x_mask, y_mask))
    solution = linear.solve(geometry, *masses, threshold=1e-4, max_iterations=20_000)
    # The primal cost's own gradient is not finite where a point has no mass.
    return solution.reg_ot_cost, solution.primal_cost


def solve_all(solve, names):
    stacked = map(np.stack, zip(*(PROBLEMS[name] for name in names), strict=True))
    results = jax.device_get(jax.jit(jax.vmap(solve))(*stacked))
    return {name: jax.tree.map(lambda x, at=at: x[at], results) for at, name in enumerate(names)}


@functools.cache
def ours(*settings):
    """For each problem, the value and its gradients for x and y."""
    solve = jax.value_and_grad(distance, argnums=(0, 1))
    return solve_all(lambda *problem: solve(*problem, *settings), list(PROBLEMS))


@functools.cache
def from_ott():
    return solve_all(jax.value_and_grad(sinkhorn, argnums=(0, 1), has_aux=True), SOLVABLE)


def exact(problem):
    """The optimal cost and plan, over the unmasked points. A zero vector is 1 from everything."""
    x, y = problem.x[problem.x_mask], problem.y[problem.y_mask]
    n, m = len(x), len(y)
    cost = np.nan_to_num(scipy.spatial.distance.cdist(x, y, "cosine"), nan=1)
    sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])
    solution = scipy.optimize.linprog(cost.ravel(), A_eq=sums, b_eq=[1 / n] * n + [1 / m] * m)
    assert solution.success
    return solution.fun, solution.x.reshape(n, m)


def exact_gradient(points, others, plan):
    """Of the cost under a fixed plan, for each of the points that is not zero."""
    lengths, other_lengths = (np.linalg.norm(p, axis=1, keepdims=True) for p in (points, others))
    pull = plan @ (others / np.where(other_lengths > 0, other_lengths, 1))
    kept = points.any(axis=1)
    pull, units = pull[kept], points[kept] / lengths[kept]
    return (units * (pull * units).sum(axis=1, keepdims=True) - pull) / lengths[kept]


@pytest.mark.parametrize("name", SOLVABLE)
def test_converges_to_the_exact_cost_and_gradient(name):
    x, y, x_mask, y_mask = problem = PROBLEMS[name]
    cost, plan = exact(problem)
    value, (x_gradient, y_gradient) = ours(BETA, CONVERGED)[name]
    assert value == pytest.approx(cost, rel=1e-4, abs=1e-6)
    # Twins may divide their load in any way. IPOT treats them alike.
    twins = (x[x_mask, None] == x[x_mask]).all(axis=-1)
    plan = twins / twins.sum(axis=1, keepdims=True) @ plan
    for gradient, expected in (
        (x_gradient[x_mask & x.any(axis=1)], exact_gradient(x[x_mask], y[y_mask], plan)),
        (y_gradient[y_mask & y.any(axis=1)], exact_gradient(y[y_mask], x[x_mask], plan.T)),
    ):
        np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", SOLVABLE)
def test_the_default_settings_come_close_to_the_exact_cost(name):
    assert ours()[name][0] == pytest.approx(exact(PROBLEMS[name])[0], abs=0.007)


@pytest.mark.parametrize("name", SOLVABLE)
def test_agrees_with_ott(name):
    value, gradients = ours(BETA, round(BETA / EPSILON))[name]
    (_, cost), expected = from_ott()[name]
    assert value == pytest.approx(cost, abs=1e-4)
    for points, gradient, theirs in zip(PROBLEMS[name][:2], gradients, expected, strict=True):
        nonzero = points.any(axis=1)
        np.testing.assert_allclose(gradient[nonzero], theirs[nonzero], atol=2e-4, equal_nan=False)


@pytest.mark.parametrize("name", PROBLEMS)
def test_gradients_are_finite_and_masked_points_have_none(name):
    for gradient, mask in zip(ours()[name][1], PROBLEMS[name][2:], strict=True):
        assert np.isfinite(gradient).all()
        assert not gradient[~mask].any()


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_side_costs_nothing(name):
    value, gradients = ours()[name]
    assert value == 0
    assert not any(gradient.any() for gradient in gradients)


def test_a_masked_problem_in_a_batch_equals_the_bare_one_alone():
    x, y, x_mask, y_mask = PROBLEMS["3-by-11"]
    bare = x[x_mask], y[y_mask], x_mask[x_mask], y_mask[y_mask]
    value, gradient = jax.jit(jax.value_and_grad(distance))(*bare)
    batched_value, (batched_gradient, _) = ours()["3-by-11"]
    assert batched_value == pytest.approx(float(value), rel=1e-5)
    np.testing.assert_allclose(batched_gradient[x_mask], gradient, atol=1e-6)
