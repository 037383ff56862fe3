"""The best one-to-one assignment of a square table's rows to its columns, in polynomial time.

An assignment lists each row's column. Of several best ones the lexicographically first is returned,
as a walk through all permutations would. The arithmetic is exact, so that ties are real ties.
"""

from collections.abc import Sequence

_Table = Sequence[Sequence[int]]


def maximize_sum(gains: _Table) -> tuple[int, ...]:
    """The assignment with the greatest sum of `gains[row][column]`."""
    size = len(gains)
    # An assignment read as a number in base `size` is below size**size, so it only breaks ties.
    costs = [
        [column * size ** (size - 1 - row) - gain * size**size for column, gain in enumerate(line)]
        for row, line in enumerate(gains)
    ]
    return _minimize_sum(costs)


def maximize_ratio(terms: Sequence[Sequence[tuple[int, int]]]) -> tuple[int, ...]:
    """The assignment with the greatest sum of numerators over sum of denominators.

    No term is negative, and unless every numerator is 0, no assignment's denominators add up to 0.
    This is Dinkelbach's method: a ratio beats p / q when q * numerator - p * denominator > 0.
    """
    best_numerator, best_denominator = 0, 1
    while True:
        gains = [
            [top * best_denominator - bottom * best_numerator for top, bottom in line]
            for line in terms
        ]
        assignment = maximize_sum(gains)
        if sum(gains[row][column] for row, column in enumerate(assignment)) == 0:
            return assignment
        best_numerator = sum(terms[row][column][0] for row, column in enumerate(assignment))
        best_denominator = sum(terms[row][column][1] for row, column in enumerate(assignment))


def _minimize_sum(costs: _Table) -> tuple[int, ...]:
    """The Hungarian method: rows join one by one, each along its cheapest chain of moves."""
    prices = [0] * len(costs)
    owners: dict[int, int] = {}
    for row in range(len(costs)):
        chain = _cheapest_chain(costs, row, owners, prices)
        movers = [row, *(owners[column] for column in chain[:-1])]
        owners.update(zip(chain, movers, strict=True))
    return tuple(sorted(owners, key=owners.__getitem__))


def _cheapest_chain(
    costs: _Table, row: int, owners: dict[int, int], prices: list[int]
) -> list[int]:
    """Dijkstra's search for the columns through which `row` pushes their owners to a free one.

    Raises `prices` so that every row still holds its cheapest column, price included. That keeps
    the cost of a move from being negative, which the search needs.
    """
    frontier = {column: (cost + prices[column], [column]) for column, cost in enumerate(costs[row])}
    reached: dict[int, int] = {}
    while True:
        column = min(frontier, key=frontier.__getitem__)
        distance, chain = frontier.pop(column)
        if column not in owners:
            break
        reached[column] = distance
        owner_costs = costs[owners[column]]
        departure = distance - owner_costs[column] - prices[column]
        for other, (known, _) in frontier.items():
            if (detour := departure + owner_costs[other] + prices[other]) < known:
                frontier[other] = detour, [*chain, other]
    for column, earlier_distance in reached.items():
        prices[column] += distance - earlier_distance
    return chain
