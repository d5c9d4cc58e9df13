"""Uniform random MAX-kSAT."""

from grayfactor.landscapes.parts import (
    MOST_FACTORS,
    MOST_LEVELS,
    distinct_draws,
    stream,
    variable_count,
    whole,
    with_room_for,
)
from grayfactor.problem.builder import Problem

_LONGEST_CLAUSE = 1000  # drawing a clause takes time in the square of its length


def max_sat(n: int, m: int, k: int = 3, *, largest: int = 1, seed: int = 0) -> Problem:
    """Minimise the weight falsified among `m` clauses, each of `k` different variables of `n`.

    Signs are even odds, and weights are uniform from 1 to `largest`.
    """
    n, rng = variable_count(n), stream(seed)
    m, k = whole("m", m, 1, MOST_FACTORS), whole("k", k, 1, min(n, _LONGEST_CLAUSE))
    largest = whole("the largest weight", largest, 1, MOST_LEVELS)
    problem = with_room_for("min", n, m * k, 3 * m)
    literals = (1 + distinct_draws(rng, m, k, n)) * (2 * rng.integers(2, size=(m, k)) - 1)
    problem.add_clauses(literals, rng.integers(1, largest, size=m, endpoint=True))
    return problem
