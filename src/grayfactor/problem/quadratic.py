"""Weighted pairs of two-valued variables, as tables."""

from typing import Any

import numpy as np

from grayfactor.errors import InputError
from grayfactor.problem.numbers import Numbers
from grayfactor.problem.ragged import Ragged
from grayfactor.problem.terms import Tables


def qubo_terms(pairs: np.ndarray, weights: Numbers) -> list[Tables]:
    """Each pair adds its weight when both bits are 1."""
    return _terms(pairs, weights, edge=[0, 0, 0, 1], loop=[0, 1])


def ising_terms(pairs: np.ndarray, weights: Numbers) -> list[Tables]:
    """Each pair adds its weight times both spins; a pair `i, i` is a field."""
    return _terms(pairs, weights, edge=[1, -1, -1, 1], loop=[-1, 1])


def cut_terms(pairs: np.ndarray, weights: Numbers) -> list[Tables]:
    """Each pair adds its weight when its ends differ."""
    return _terms(pairs, weights, edge=[0, 1, 1, 0], loop=[0, 0])


def _terms(pairs: np.ndarray, weights: Numbers, edge: list[int], loop: list[int]) -> list[Tables]:
    def tables(scopes: np.ndarray, scales: Numbers, pattern: list[int]) -> Tables:
        distinct, table = _shared(scales.values)
        cells = Numbers.allowed(np.outer(distinct, pattern).ravel(), scales.decimals)
        return Tables(Ragged.of(scopes), table, np.arange(len(distinct) + 1) * len(pattern), cells)

    is_loop = pairs[:, 0] == pairs[:, 1]
    return [
        tables(pairs[~is_loop], weights[~is_loop], edge),
        tables(pairs[is_loop, :1], weights[is_loop], loop),
    ]


def _shared(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights that need a table, and each pair's. Integers in a small range share theirs."""
    if weights.dtype.kind != "i" or not len(weights):
        return weights, np.arange(len(weights))
    least = int(weights.min())
    if int(weights.max()) - least > len(weights):
        return weights, np.arange(len(weights))
    is_used = np.bincount(weights - least) > 0
    return least + np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[weights - least]


def matrix_entries(matrix: Any) -> tuple[int, np.ndarray, np.ndarray]:
    """The order of a dense or SciPy sparse square matrix, where its non-zeros are, and what."""
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocoo() if is_sparse else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"expected a square matrix, not one of shape {matrix.shape}")
    if is_sparse:
        return matrix.shape[0], np.column_stack([matrix.row, matrix.col]), matrix.data
    return len(matrix), np.argwhere(matrix), matrix[np.nonzero(matrix)]
