"""Weighted sums of products of literals, and what each single change would do to one."""

from typing import NamedTuple

import numpy as np

from grayfactor.jit import device
from grayfactor.problem.network import Network
from grayfactor.problem.ragged import Ragged
from grayfactor.problem.terms import LinearConstraints


class Sums(NamedTuple):
    """The terms of some rows, in the network's numbering of literals."""

    variable_of: np.ndarray  # each literal
    products: Ragged
    coefficients: np.ndarray

    @classmethod
    def of(cls, network: Network, rows: LinearConstraints) -> "Sums":
        scopes = rows.products.scopes
        literals = network.literal_starts[scopes.items] + rows.products.values
        return cls(
            np.repeat(np.arange(network.count, dtype=np.int32), network.sizes),
            Ragged(scopes.starts, literals.astype(np.int32)),
            rows.coefficients,
        )


@device
def add_up(sums: Sums, first: int, end: int, chosen: np.ndarray, gains: np.ndarray) -> int:
    """The sum of these terms at the `chosen` literals. To each literal's entry in `gains`, it adds
    the terms with that literal that would hold if it were chosen."""
    products, total = sums.products, 0
    for term in range(first, end):
        missing = culprit = 0
        for k in range(products.starts[term], products.starts[term + 1]):
            if chosen[sums.variable_of[products.items[k]]] != products.items[k]:
                missing, culprit = missing + 1, products.items[k]
        if missing == 1:
            gains[culprit] += sums.coefficients[term]
        elif missing == 0:
            total += sums.coefficients[term]
            for k in range(products.starts[term], products.starts[term + 1]):
                gains[products.items[k]] += sums.coefficients[term]
    return total
