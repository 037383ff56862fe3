import jax
import numpy as np
import pytest

from ice_jax.objectives.ceot import marked_groups, pool

MARKERS = ((3, 4), (7, 5))


@jax.jit
def groups_of(ids, segments):
    return marked_groups(ids, segments, MARKERS)


def plain_groups(ids, segments):
    """Each group's first position, last position and segment."""
    groups, opened = [], None
    for at, (token, segment) in enumerate(zip(ids, segments, strict=True)):
        if segment == 0 or not any(token in pair for pair in MARKERS):
            continue
        if opened is not None and segments[opened] == segment and (ids[opened], token) in MARKERS:
            groups.append((opened, at, segment))
        opened = at
    return groups


def listed(groups):
    rows = np.stack(groups, axis=-1).tolist()
    return [[tuple(group) for group in row if group[2]] for row in rows]


def random_rows(count, steps):
    """Up to three examples and then padding, with markers anywhere, the padding included."""
    random = np.random.default_rng(steps)
    ids = random.choice([0, 1, 3, 4, 5, 7], (count, steps))
    return ids, np.sort(random.integers(1, 5, (count, steps)), axis=1) % 4


@pytest.mark.parametrize("steps", [2, 7, 40])
def test_groups_equal_those_of_a_plain_loop(steps):
    ids, segments = random_rows(500, steps)
    expected = [plain_groups(*row) for row in zip(ids.tolist(), segments.tolist(), strict=True)]
    assert any(expected)
    assert listed(groups_of(ids, segments)) == expected


@pytest.mark.parametrize(
    ("ids", "segments", "expected"),
    [
        ([3, 4, 7, 5, 3, 4], [1, 1, 1, 1, 2, 2], [(0, 1, 1), (2, 3, 1), (4, 5, 2)]),
        ([3, 3, 1, 4, 4, 1], [1, 1, 1, 1, 1, 1], [(1, 3, 1)]),
        ([3, 7, 1, 5, 4, 1], [1, 1, 1, 1, 1, 1], [(1, 3, 1)]),
        ([4, 3, 1, 5, 7, 1], [1, 1, 1, 1, 1, 1], []),
        ([1, 3, 1, 4, 3, 4], [1, 1, 2, 2, 0, 0], []),
    ],
    ids=["full", "repeated", "nested", "mismatched", "across-examples-and-padding"],
)
def test_groups_by_hand(ids, segments, expected):
    assert listed(groups_of(np.array([ids]), np.array([segments]))) == [expected]


def test_pooling_averages_a_group_with_its_markers():
    ids, segments = np.array([[1, 3, 1, 4, 7, 5]]), np.ones((1, 6), int)
    states = np.random.default_rng(0).standard_normal((1, 6, 4), np.float32)
    pooled = jax.device_get(jax.jit(pool)(states, groups_of(ids, segments)))
    expected = [states[0, 1:4].mean(axis=0), states[0, 4:6].mean(axis=0)]
    np.testing.assert_allclose(pooled.means[pooled.segments > 0], expected, atol=1e-6)
