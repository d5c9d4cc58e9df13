"""The conditions of the factorization theorem (Mühlenbein, Mahnig and Ochoa, 1999)."""

from dataclasses import dataclass

import numpy as np

from grayfactor.problem.ragged import Ragged, row_sums
from grayfactor.problem.rewrite import distinct_scopes
from grayfactor.problem.variables import Variables


@dataclass(frozen=True)
class Validity:
    """In a valid factorization, marginals divided by their overlaps make a distribution that has
    those marginals. An exact one also gives the problem's Boltzmann distribution."""

    is_valid: bool
    is_exact: bool
    reason: str

    def __bool__(self) -> bool:
        return self.is_valid


def validity_of(factors: Ragged, scopes: Ragged, variables: Variables) -> Validity:
    """For factors in the order of drawing."""
    count, factors = len(variables), distinct_scopes(factors, len(variables))
    held = factors.owners * np.int64(count) + factors.items  # in rising order
    drawn_in = np.full(count, factors.rows, np.int32)
    np.minimum.at(drawn_in, factors.items, factors.owners)

    def are_split(rows: Ragged) -> np.ndarray:
        # With running intersection, only the factor that draws the last of a row can hold it all.
        last = np.zeros(rows.rows, np.int32)
        np.maximum.at(last, rows.owners, drawn_in[rows.items])
        wanted = last[rows.owners] * np.int64(count) + rows.items
        is_missing = np.searchsorted(held, wanted) == np.searchsorted(held, wanted, "right")
        return row_sums(rows.starts, is_missing) > 0

    def spelled(row: np.ndarray) -> str:
        return ", ".join(str(variables.names[v]) for v in row)

    given = factors.where(drawn_in[factors.items] < factors.owners)
    is_idle = given.lengths == factors.lengths
    for place in np.flatnonzero(is_idle | are_split(given))[:1].tolist():
        split = f"is given {spelled(given.row(place))}, which no earlier factor holds together"
        cause = "draws no new variable" if is_idle[place] else split
        return Validity(False, False, f"factor {place + 1} {cause}")
    for v in np.flatnonzero(drawn_in == factors.rows)[:1]:
        return Validity(False, False, f"no factor draws {variables.names[v]}")
    for row in np.flatnonzero(are_split(scopes))[:1].tolist():
        names = spelled(scopes.row(row))
        return Validity(True, False, f"no factor holds the definition set {names}")
    return Validity(True, True, "it has running intersection, and holds every definition set")
