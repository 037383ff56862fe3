import random
from fractions import Fraction
from itertools import permutations

import pytest

from ice_jax.metrics.assignment import maximize_ratio, maximize_sum


def cells(table, assignment):
    return [table[row][column] for row, column in enumerate(assignment)]


def first_best(table, objective):
    return max(permutations(range(len(table))), key=lambda order: objective(cells(table, order)))


def pooled_ratio(terms):
    return Fraction(sum(top for top, _ in terms), sum(bottom for _, bottom in terms) or 1)


@pytest.mark.parametrize("size", range(7))
@pytest.mark.parametrize("spread", [1, 50], ids=["many ties", "few ties"])
def test_the_best_sum_is_that_of_brute_force(size, spread):
    draw = random.Random(size).randint
    for _ in range(20):
        table = [[draw(-spread, spread) for _ in range(size)] for _ in range(size)]
        assert maximize_sum(table) == first_best(table, sum)


@pytest.mark.parametrize("size", range(6))
@pytest.mark.parametrize("spread", [1, 20], ids=["many ties", "few ties"])
def test_the_best_ratio_is_that_of_brute_force(size, spread):
    draw = random.Random(size).randint
    for _ in range(30):
        table = [[(draw(0, spread), draw(1, spread + 1)) for _ in range(size)] for _ in range(size)]
        assert maximize_ratio(table) == first_best(table, pooled_ratio)


def test_the_best_ratio_need_not_have_the_best_numerator():
    assert maximize_ratio([[(2, 9), (1, 2)], [(1, 2), (2, 9)]]) == (1, 0)


def test_a_table_of_empty_ratios_keeps_its_order():
    assert maximize_ratio([[(0, 0)] * 2] * 2) == (0, 1)
