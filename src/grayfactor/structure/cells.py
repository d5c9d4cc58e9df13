"""Sums that go from literals to the cells of tables laid end to end, and back."""

import numpy as np

from grayfactor.jit import int64, kernel
from grayfactor.problem.network import next_cell, spread
from grayfactor.problem.ragged import Ragged, runs, starts_of


def axes_of(scopes: Ragged, sizes: np.ndarray) -> Ragged:
    """The shape of a table on each scope."""
    return Ragged(scopes.starts, sizes[scopes.items])


def cell_sums(scopes: Ragged, sizes: np.ndarray, starts: np.ndarray, of: np.ndarray) -> np.ndarray:
    """For each cell, the sum of an int64 array over the cell's literals. It may wrap round."""
    sums = np.zeros(starts[-1], np.int64)
    # NumPy gathers with many reads in flight, where the kernel would wait for each.
    axes = axes_of(scopes, sizes)
    _spread_all(axes, starts, of[runs(starts_of(sizes)[scopes.items], axes.items)], sums)
    return sums


def literal_sums(
    scopes: Ragged, sizes: np.ndarray, starts: np.ndarray, of: np.ndarray
) -> np.ndarray:
    """For each literal, the sum of a float array over the cells that have the literal."""
    return _collect(scopes, sizes, starts_of(sizes), starts, of)


@kernel
def _spread_all(axes: Ragged, starts: np.ndarray, steps: np.ndarray, sums: np.ndarray) -> None:
    first = int64(0)
    for factor in range(len(starts) - 1):
        table, cells = sums[starts[factor] :], int64(1)
        for k in range(axes.starts[factor], axes.starts[factor + 1]):
            cells = spread(table, cells, steps, first, int64(axes.items[k]))
            first += axes.items[k]


@kernel
def _collect(
    scopes: Ragged,
    sizes: np.ndarray,
    literal_starts: np.ndarray,
    starts: np.ndarray,
    of: np.ndarray,
) -> np.ndarray:
    sums, x = np.zeros(literal_starts[-1], np.float64), np.zeros(len(sizes), np.int32)
    for factor in range(len(starts) - 1):
        for cell in range(starts[factor], starts[factor + 1]):
            for k in range(scopes.starts[factor], scopes.starts[factor + 1]):
                sums[literal_starts[scopes.items[k]] + x[scopes.items[k]]] += of[cell]
            next_cell(sizes, scopes, factor, x)
    return sums
