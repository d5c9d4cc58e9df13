"""Sums of tables over bits: NK, MNK and Mk landscapes, and the paper's worked example."""

import numpy as np

from grayfactor.landscapes.parts import (
    DECIMALS,
    MOST_FACTORS,
    MOST_LEVELS,
    WIDEST_TABLE,
    distinct_draws,
    stream,
    variable_count,
    whole,
    with_room_for,
)
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import Numbers
from grayfactor.problem.terms import Tables

MOST_OBJECTIVES = 100

# Table 3 of Santana (2017): where each of the subfunctions 1 to 10 is 1.
_LOCAL_OPTIMA = (
    (0b000, 0b001, 0b100, 0b111),
    (0b011, 0b001, 0b100, 0b111),
    (0b001, 0b010, 0b101, 0b111),
    (0b110, 0b100, 0b011, 0b111),
    (0b001, 0b100, 0b110, 0b111),
    (0b000, 0b100, 0b010, 0b111),
    (0b001, 0b010, 0b101, 0b111),
    (0b000, 0b001, 0b100, 0b111),
    (0b000, 0b010, 0b011, 0b111),
    (0b000, 0b101, 0b110, 0b111),
)


def nk(n: int, k: int, *, q: int | None = None, adjacent: bool = False, seed: int = 0) -> Problem:
    """Maximise the sum of `n` random tables, each over one bit and `k` others.

    The others are random, or with `adjacent` the next `k` on a ring. Values are uniform in [0, 1),
    or with `q` in 0 to `q` - 1, which makes an NKQ landscape.
    """
    return _nk(1, n, k, q, adjacent, stream(seed))[0]


def mnk(
    m: int, n: int, k: int, *, q: int | None = None, adjacent: bool = False, seed: int = 0
) -> list[Problem]:
    """`m` objectives over the same `n` bits: independent landscapes, each as `nk` makes one."""
    return _nk(whole("m", m, 2, MOST_OBJECTIVES), n, k, q, adjacent, stream(seed))


def _nk(
    m: int, n: int, k: int, q: int | None, adjacent: bool, rng: np.random.Generator
) -> list[Problem]:
    n = variable_count(n)
    k = whole("k", k, 0, min(n, WIDEST_TABLE) - 1)
    problems = [with_room_for("max", n, m * n * (k + 1), m * n * 2 ** (k + 1)) for _ in range(m)]
    own = np.arange(n)[:, None]
    for problem in problems:
        steps = np.arange(1, k + 1) if adjacent else 1 + distinct_draws(rng, n, k, n - 1)
        problem.add_terms(_random_tables(np.hstack([own, (own + steps) % n]), q, rng))
    return problems


def mk(n: int, m: int, k: int, *, q: int | None = None, seed: int = 0) -> Problem:
    """Maximise the sum of `m` random tables, each over `k` random bits of `n`. See `nk` for `q`."""
    n, rng = variable_count(n), stream(seed)
    m, k = whole("m", m, 1, MOST_FACTORS), whole("k", k, 1, min(n, WIDEST_TABLE))
    problem = with_room_for("max", n, m * k, m * 2**k)
    problem.add_terms(_random_tables(distinct_draws(rng, m, k, n), q, rng))
    return problem


def paper_example() -> Problem:
    """The ring of ten bits in Table 3 of Santana (2017). Its one optimum is all ones, value 10."""
    problem = Problem("max")
    problem.add_variables([f"x{i}" for i in range(10)])
    tables = np.zeros((10, 8), np.int64)
    np.put_along_axis(tables, np.array(_LOCAL_OPTIMA), 1, axis=1)
    scopes = (np.arange(1, 11)[:, None] + np.arange(3)) % 10
    problem.add_factors(scopes, tables.reshape(10, 2, 2, 2))
    return problem


def _random_tables(scopes: np.ndarray, q: int | None, rng: np.random.Generator) -> Tables:
    levels, decimals = (10**DECIMALS, DECIMALS) if q is None else (whole("q", q, 2, MOST_LEVELS), 0)
    cells_each = 2 ** scopes.shape[1]
    cells = Numbers.allowed(rng.integers(levels, size=len(scopes) * cells_each), decimals)
    return Tables.uniform(scopes, cells, cells_each)
