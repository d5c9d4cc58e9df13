"""Orders in which to draw the variables: each factor draws some, given some drawn before."""

from typing import NamedTuple

import numpy as np

from grayfactor.jit import kernel
from grayfactor.problem.network import entries_by_variable
from grayfactor.problem.ragged import Ragged
from grayfactor.structure.graph import sweep

_REACH = 16  # entries to either side, in a long scope


class Factorization(NamedTuple):
    """Every variable is new in one factor."""

    given: Ragged
    new: Ragged

    @classmethod
    def one_by_one(cls, given: Ragged, order: np.ndarray) -> "Factorization":
        return cls(given, Ragged.of(order[:, None]))

    @property
    def scopes(self) -> Ragged:
        return Ragged.beside(self.given, self.new)


def approximate(
    scopes: Ragged, stakes: np.ndarray, sizes: np.ndarray, most_cells: float
) -> Factorization:
    """Draw the variables in a sweep, each given the earlier ones that it has most at stake with,
    as many as have at most `most_cells` joint values."""
    order = sweep(scopes, np.arange(len(sizes))).order
    entries, room = entries_by_variable(scopes, len(sizes)), int(np.log2(most_cells)) + 1
    bonds = stakes / np.maximum(scopes.lengths - 1, 1) + 1e-9
    given = _strongest(scopes, scopes.owners, entries, bonds, sizes, order, most_cells, room)
    return Factorization.one_by_one(given, order)


@kernel
def _strongest(
    scopes: Ragged,
    owners: np.ndarray,
    entries: Ragged,
    bonds: np.ndarray,
    sizes: np.ndarray,
    order: np.ndarray,
    most_cells: float,
    room: int,
) -> Ragged:
    count = len(order)
    starts, items = np.zeros(count + 1, np.int64), np.zeros(count * room, np.int32)
    is_drawn, bond = np.zeros(count, np.uint8), np.zeros(count, np.float64)
    candidates = np.zeros(count, np.int32)
    for step in range(count):
        v, found, end, cells = order[step], 0, starts[step], 1.0
        for own in entries.items[entries.starts[v] : entries.starts[v + 1]]:
            factor = owners[own]
            begin = max(scopes.starts[factor], own - _REACH)
            for u in scopes.items[begin : min(scopes.starts[factor + 1], own + _REACH + 1)]:
                if is_drawn[u] and sizes[u] > 1:
                    candidates[found] = u
                    found += bond[u] == 0
                    bond[u] += bonds[factor]
        while True:
            best = v
            for u in candidates[:found]:
                if bond[u] > bond[best] and cells * sizes[u] <= most_cells:
                    best = u
            if best == v:
                break
            items[end], bond[best] = best, 0
            end, cells = end + 1, cells * sizes[best]
        for u in candidates[:found]:
            bond[u] = 0
        starts[step + 1], is_drawn[v] = end, 1
    return Ragged(starts, items[: starts[count]])
