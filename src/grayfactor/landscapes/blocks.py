"""Functions of blocks of bits, which mislead a search that ignores the blocks."""

import numpy as np

from grayfactor.errors import InputError
from grayfactor.landscapes.parts import (
    WIDEST_TABLE,
    numbering,
    stream,
    variable_count,
    whole,
    with_room_for,
)
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import Numbers
from grayfactor.problem.ragged import Ragged
from grayfactor.problem.terms import Cubes, Products, Tables


def trap(n: int, k: int = 5, *, shuffle: bool = False, seed: int = 0) -> Problem:
    """Maximise over blocks of `k` bits, each worth `k` if all ones and else `k` - 1 - its ones.

    The optimum is all ones, value `n`. `shuffle` scatters the blocks.
    """
    n, rng = variable_count(n), stream(seed)
    k = whole("k", k, 1, min(n, WIDEST_TABLE))
    if n % k:
        raise InputError(f"{n:,} variables do not divide into traps of {k}")
    problem = with_room_for("max", n, n, 2**k)
    table = k - 1 - np.bitwise_count(np.arange(2**k)).astype(np.int64)
    table[-1] = k
    blocks = numbering(n, shuffle, rng).reshape(-1, k)
    problem.add_terms(Tables.uniform(blocks, Numbers.allowed(table), len(table)))
    return problem


def hiff(n: int, *, shuffle: bool = False, seed: int = 0) -> Problem:
    """Hierarchical if-and-only-if: each aligned block of 1, 2, 4... equal bits is worth its length.

    The optima are all zeros and all ones, value `n * (log2(n) + 1)`. `shuffle` scatters the blocks.
    """
    n, rng = variable_count(n), stream(seed)
    if n.bit_count() != 1:
        raise InputError(f"HIFF needs a power of two as its number of variables, not {n:,}")
    levels = n.bit_length()
    problem = with_room_for("max", n, 2 * n * levels, 4 * n)
    leaves = numbering(n, shuffle, rng)
    # "All equal" is two products of literals, so even the widest block needs no table.
    for length in 2 ** np.arange(levels):
        blocks = Ragged.of(leaves.reshape(-1, length))
        worth = Numbers.allowed(np.full(blocks.rows, length, np.int64))
        for bit in (0, 1):
            problem.add_terms(Cubes(Products(blocks, np.full(n, bit, np.int32)), worth))
    return problem
