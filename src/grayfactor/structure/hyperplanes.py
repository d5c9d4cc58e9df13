"""The mean cost of all points that share some values, from the factors alone."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from grayfactor.budget import Budget, require_memory
from grayfactor.jit import kernel
from grayfactor.problem.network import Network, next_cell, occurrences, soften
from grayfactor.problem.ragged import Ragged, positions, row_sums
from grayfactor.problem.rewrite import as_tables, log_cells
from grayfactor.structure.cells import cell_sums, literal_sums
from grayfactor.structure.spectrum import Spectrum, starts_for

NARROW = 2**6  # cells; a wider cube is not written out
_TIE = 1e-9  # of the spread of a scope's means


def spectrum_of(network: Network, costs: np.ndarray, noise: float = 0) -> Spectrum:
    """Of the network's tables, with these float costs in place of their own."""
    tables = network.tables
    require_memory(16 * tables.cells.sum(), "the Walsh transform")
    unshared = costs[positions(tables.starts, tables.table)]
    return Spectrum.of(tables.scopes, network.sizes, unshared, noise)


class Hyperplanes:
    """A broken table or cube costs `penalty`, and wide linear constraints are left out."""

    def __init__(
        self, network: Network, budget: Budget, penalty: float = 0, noise: float = 0
    ) -> None:
        self.network = network = as_tables(network, NARROW, budget)
        budget.spend(100 * network.tables.cells.sum() + 100 * network.size + 500_000)
        self._costs, self._noise = soften(network.tables.costs, penalty, np.float64), noise
        weights = soften(network.weights, penalty, np.float64)
        self._cube_means = weights * np.exp2(-log_cells(network.cubes.scopes, network.sizes))
        tables = network.tables
        table_means = np.add.reduceat(self._costs, tables.starts[:-1]) / np.diff(tables.starts)
        cubes = self._cube_means.sum() - weights[weights < 0].sum()
        self.mean = float(network.constant + table_means[tables.table].sum() + cubes)

    @cached_property
    def spectrum(self) -> Spectrum:
        return spectrum_of(self.network, self._costs, self._noise)

    def deviations(self, scopes: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """For each scope, a table of how far each hyperplane's mean is above that of all points;
        and where each table starts."""
        network, cubes = self.network, self.network.cubes
        starts = starts_for(scopes, network.sizes)
        tables = self._spectrum_around(scopes).within(scopes, starts)
        if cubes.scopes.rows:
            holders = occurrences(cubes.scopes, network.count)
            wide = (cubes.scopes, cubes.values, holders, self._cube_means)
            _add_cubes(scopes, network.sizes, starts, *wide, tables)
        return tables, starts

    def _spectrum_around(self, scopes: Ragged) -> Spectrum:
        """For a few scopes, only the tables that touch them need transforming."""
        tables, is_asked = self.network.tables, np.zeros(self.network.count, np.bool_)
        is_asked[scopes.items] = True
        near = tables.touching(is_asked)
        if 2 * len(near.table) > len(tables.table):
            return self.spectrum
        return spectrum_of(replace(self.network, tables=near), self._costs, self._noise)

    def best_cells(self, scopes: Ragged) -> tuple[np.ndarray, np.ndarray]:
        """Which hyperplanes of each scope have its best mean, and where each table starts."""
        tables, starts = self.deviations(scopes)
        least, most = (f.reduceat(tables, starts[:-1]) for f in (np.minimum, np.maximum))
        return tables <= np.repeat(least + _TIE * (most - least), np.diff(starts)), starts

    def are_benign(self, scopes: Ragged) -> np.ndarray:
        """Whether, in each scope, the values that are best alone are always best together."""
        sizes = self.network.sizes
        is_best_alone = self.best_cells(Ragged.of(np.arange(len(sizes))[:, None]))[0]
        is_best, starts = self.best_cells(scopes)
        faults = cell_sums(scopes, sizes, starts, (~is_best_alone).astype(np.int64))
        return row_sums(starts, (faults == 0) & ~is_best) == 0

    def votes(self) -> np.ndarray:
        """For each literal, the number of tables whose best hyperplane has it. Ties share a vote
        (Hains, Whitley, Howe and Chen, 2013)."""
        scopes = self.network.tables.scopes
        is_best, starts = self.best_cells(scopes)
        shares = is_best / np.repeat(row_sums(starts, is_best), np.diff(starts))
        return literal_sums(scopes, self.network.sizes, starts, shares)


@kernel
def _add_cubes(
    scopes: Ragged,
    sizes: np.ndarray,
    starts: np.ndarray,
    cubes: Ragged,
    values: np.ndarray,
    holders: Ragged,
    means: np.ndarray,
    tables: np.ndarray,
) -> None:
    x, asked_in = np.zeros(len(sizes), np.int32), np.zeros(len(sizes), np.int32)
    added_to = np.zeros(len(means), np.int32)
    for row in range(len(starts) - 1):
        scope = scopes.items[scopes.starts[row] : scopes.starts[row + 1]]
        for v in scope:
            asked_in[v] = row + 1
        for v in scope:
            for cube in holders.items[holders.starts[v] : holders.starts[v + 1]]:
                if added_to[cube] == row + 1:
                    continue
                for cell in range(starts[row], starts[row + 1]):
                    mean = means[cube]
                    for k in range(cubes.starts[cube], cubes.starts[cube + 1]):
                        u = cubes.items[k]
                        if asked_in[u] == row + 1:
                            mean *= sizes[u] * (x[u] == values[k])
                    tables[cell] += mean - means[cube]
                    next_cell(sizes, scopes, row, x)
                added_to[cube] = row + 1
