"""Weighted pairs of two-valued variables, as tables."""

from typing import Any

import numpy as np

from grayfactor.errors import InputError
from grayfactor.problem.numbers import Numbers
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
        cells = Numbers.allowed(np.outer(scales.values, pattern).ravel(), scales.decimals)
        return Tables.uniform(scopes, cells, len(pattern))

    is_loop = pairs[:, 0] == pairs[:, 1]
    return [
        tables(pairs[~is_loop], weights[~is_loop], edge),
        tables(pairs[is_loop, :1], weights[is_loop], loop),
    ]


def matrix_entries(matrix: Any) -> tuple[int, np.ndarray, np.ndarray]:
    """The order of a dense or SciPy sparse square matrix, where its non-zeros are, and what."""
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocoo() if is_sparse else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"expected a square matrix, not one of shape {matrix.shape}")
    if is_sparse:
        return matrix.shape[0], np.column_stack([matrix.row, matrix.col]), matrix.data
    return len(matrix), np.argwhere(matrix), matrix[np.nonzero(matrix)]
