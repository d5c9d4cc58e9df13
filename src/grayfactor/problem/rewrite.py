"""The same network with its factors in another form: as tables, or as cubes."""

from dataclasses import replace

import numpy as np

from grayfactor.budget import Budget, require_memory
from grayfactor.jit import kernel
from grayfactor.problem.network import FORBIDDEN, CostTables, Network
from grayfactor.problem.ragged import Ragged, positions, starts_of, strides_of
from grayfactor.problem.subproblem import tidy
from grayfactor.problem.terms import LinearConstraints, Products


def log_cells(scopes: Ragged, sizes: np.ndarray) -> np.ndarray:
    """The base-2 logarithm of the size of a table on each scope."""
    return np.bincount(scopes.owners, np.log2(sizes)[scopes.items], scopes.rows)


def distinct_scopes(scopes: Ragged, count: int) -> Ragged:
    """The same rows without repeats."""
    owners, items = np.divmod(np.unique(scopes.owners * np.int64(count) + scopes.items), count)
    return Ragged(starts_of(np.bincount(owners, minlength=scopes.rows)), items.astype(np.int32))


def as_tables(network: Network, most_cells: float, budget: Budget) -> Network:
    """Write out the cubes and linear constraints that have at most `most_cells` cells."""
    if network.is_tables:
        return network
    budget.spend(60 * network.size + 300_000)
    cubes, linear, limit = network.cubes, network.linear, np.log2(most_cells) + 1e-9
    small_cube = log_cells(cubes.scopes, network.sizes) <= limit
    row_scopes = distinct_scopes(linear.scopes, network.count)
    small_row = log_cells(row_scopes, network.sizes) <= limit
    if not small_cube.any() and not small_row.any():
        return network

    # A cube is a row of one term, which is broken either where it holds or where it does not.
    small, weights = cubes.take(np.flatnonzero(small_cube)), network.weights[small_cube]
    wanted, count = (weights < 0).astype(np.int64), len(weights)
    cube_rows = LinearConstraints(
        np.arange(count + 1), small, np.ones(count, np.int64), wanted, wanted
    )
    rows = LinearConstraints.join([cube_rows, linear.take(np.flatnonzero(small_row))])
    scopes = Ragged.join([small.scopes, row_scopes.take(np.flatnonzero(small_row))])
    prices = np.append(np.abs(weights), np.full(small_row.sum(), FORBIDDEN))
    cells = np.rint(np.exp2(log_cells(scopes, network.sizes))).astype(np.int64)
    require_memory(24 * cells.sum(), "writing constraints as tables")
    budget.spend(3 * (cells * (rows.scopes.lengths + 2)).sum())
    tables = CostTables.of(scopes, cells, np.zeros(cells.sum(), np.int64))
    _tabulate(
        network.sizes,
        tables,
        rows.starts,
        rows.products.scopes,
        rows.products.values,
        rows.coefficients,
        rows.lower,
        rows.upper,
        prices,
    )
    rewritten = replace(
        network,
        tables=CostTables.join(network.tables, tables),
        cubes=cubes.take(np.flatnonzero(~small_cube)),
        weights=network.weights[~small_cube],
        linear=linear.take(np.flatnonzero(~small_row)),
    )
    return tidy(rewritten, budget).network


@kernel
def _tabulate(
    sizes: np.ndarray,
    tables: CostTables,
    term_starts: np.ndarray,
    terms: Ragged,
    values: np.ndarray,
    coefficients: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    prices: np.ndarray,
) -> None:
    x, scopes = np.zeros(len(sizes), np.int32), tables.scopes
    for row in range(len(prices)):
        for cell in range(tables.starts[row], tables.starts[row + 1]):
            total = 0
            for term in range(term_starts[row], term_starts[row + 1]):
                holds = True
                for k in range(terms.starts[term], terms.starts[term + 1]):
                    holds &= x[terms.items[k]] == values[k]
                total += coefficients[term] * holds
            tables.costs[cell] = 0 if lower[row] <= total <= upper[row] else prices[row]
            for k in range(scopes.starts[row + 1] - 1, scopes.starts[row] - 1, -1):
                v = scopes.items[k]
                x[v] = 0 if x[v] + 1 == sizes[v] else x[v] + 1
                if x[v]:
                    break


def as_cubes(network: Network, budget: Budget) -> Network:
    """Turn every cell that costs something into a cube."""
    tables = network.tables
    if not len(tables.table):
        return network
    literals = int((tables.cells * (tables.scopes.lengths + 2)).sum())
    require_memory(40 * literals, "writing the tables as clauses")
    budget.spend(20 * literals)
    cell = positions(tables.starts, tables.table)
    factor = np.repeat(np.arange(len(tables.table)), tables.cells)
    costly = tables.costs[cell] > 0
    cell, factor = cell[costly], factor[costly]
    scopes = tables.scopes.take(factor)
    index = np.repeat(cell - tables.starts[tables.table[factor]], scopes.lengths)
    strides = strides_of(tables.scopes, network.sizes)[positions(tables.scopes.starts, factor)]
    values = (index // strides % network.sizes[scopes.items]).astype(np.int32)
    return replace(
        network,
        tables=tables.take(np.zeros(0, np.int64)),
        cubes=Products.join([network.cubes, Products(scopes, values)]),
        weights=np.append(network.weights, tables.costs[cell]),
    )
