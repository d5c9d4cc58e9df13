"""The mean cost of all points that share some values, from the factors alone."""

from functools import cached_property

import numpy as np

from grayfactor.budget import Budget, require_memory
from grayfactor.jit import kernel
from grayfactor.problem.network import CostTables, Network, next_cell, occurrences, soften
from grayfactor.problem.ragged import Ragged, positions, row_sums
from grayfactor.problem.rewrite import as_tables, cell_counts, distinct, log_cells
from grayfactor.problem.terms import LinearConstraints, Products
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
        self._penalty, self._noise = penalty, noise
        self._costs = soften(network.tables.costs, penalty, np.float64)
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
        tables = self.spectrum.within(scopes, starts)
        if cubes.scopes.rows:
            wide = (cubes.scopes, cubes.values, self._cubes_of, self._cube_means)
            _add_cubes(scopes, network.sizes, starts, *wide, tables)
        return tables, starts

    def around(self, scopes: Ragged) -> tuple["Hyperplanes", Ragged]:
        """The factors that touch some scopes, and those scopes among their variables. They have the
        same deviations there, at a cost that does not grow with the rest of the network."""
        network, asked = self.network, distinct(scopes.items)
        near, wide = (distinct(of.take(asked).items) for of in (self._tables_of, self._cubes_of))
        if 2 * len(near) > len(network.tables.table):  # the whole spectrum is kept for next time
            return self, scopes
        tables, cubes = network.tables.take(near), network.cubes.take(wide)
        kept = distinct(np.concatenate([asked, tables.scopes.items, cubes.scopes.items]))
        scopes, table_scopes, cube_scopes = (
            Ragged(rows.starts, np.searchsorted(kept, rows.items).astype(np.int32))
            for rows in (scopes, tables.scopes, cubes.scopes)
        )
        sizes, costs = network.sizes[kept], tables.costs[positions(tables.starts, tables.table)]
        tables = CostTables.of(table_scopes, cell_counts(table_scopes, sizes), costs)
        cubes, no_rows = Products(cube_scopes, cubes.values), LinearConstraints.join([])
        part = Network(sizes, tables, cubes, network.weights[wide], no_rows, 0)
        return Hyperplanes(part, Budget(), self._penalty, self._noise), scopes

    @cached_property
    def _tables_of(self) -> Ragged:
        return occurrences(self.network.tables.scopes, self.network.count)

    @cached_property
    def _cubes_of(self) -> Ragged:
        """Without those so long that their mean is 0 as a float. Each of their variables would read
        all the others for nothing."""
        scopes = self.network.cubes.scopes
        return occurrences(scopes.where(self._cube_means[scopes.owners] != 0), self.network.count)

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
