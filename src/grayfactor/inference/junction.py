"""The junction tree that an elimination order makes."""

from typing import NamedTuple

import numpy as np

from grayfactor.inference.elimination import separators_of
from grayfactor.problem.ragged import Ragged
from grayfactor.structure.factorization import Factorization


class Junctions(NamedTuple):
    """The maximal cliques, parents first. A clique is given what it shares with its parent."""

    factorization: Factorization
    parents: np.ndarray  # -1 for the root of a component
    order: np.ndarray
    separators: Ragged  # the later neighbours of each variable of the order, fill included


def junctions(scopes: Ragged, order: np.ndarray, widest: int) -> Junctions:
    """For a complete order whose width is at most `widest`."""
    separators, above = separators_of(scopes, order, widest)
    steps, lengths = np.arange(len(order)), separators.lengths
    # A step whose message holds the whole clique above it makes that clique redundant.
    covers = np.flatnonzero(lengths == np.append(lengths, -2)[above] + 1)
    heirs = covers[np.unique(above[covers], return_index=True)[1]]
    top = steps.copy()
    top[heirs] = above[heirs]
    while (top[top] != top).any():
        top = top[top]
    tops, clique = np.flatnonzero(top == steps)[::-1], np.full(len(order) + 1, -1)
    clique[tops] = np.arange(len(tops))
    clique[steps] = clique[top]
    members = Ragged.grouping(clique[steps], len(tops))
    factorization = Factorization(
        separators.take(tops), members._replace(items=order[members.items])
    )
    return Junctions(factorization, clique[above[tops]], order, separators)
