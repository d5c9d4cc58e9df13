"""The kinds of term that a problem is a sum of, in bulk and in the user's own numbers.

Variables are positions and values are indices. Nothing here checks them: `Problem`'s methods and
the readers do. A variable may stand twice in a scope; it then takes one value in both places.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grayfactor.problem.black_box import BlackBox
from grayfactor.problem.numbers import Numbers
from grayfactor.problem.ragged import Ragged, join_starts, positions, row_sums, starts_of

# A linear constraint's coefficients add up to less than this in size, so it serves as infinity.
UNBOUNDED = 2**61


def _join(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)


@dataclass(frozen=True)
class Tables:
    """Dense factors. The last variable of a scope changes fastest, and tables can be shared."""

    scopes: Ragged
    table: np.ndarray  # of each factor
    starts: np.ndarray  # of each table in `cells`, and the end of the last
    cells: Numbers

    @classmethod
    def uniform(cls, scopes: np.ndarray, cells: Numbers, cells_each: int) -> "Tables":
        """A matrix of scopes, with one table for each or one for all."""
        count = len(cells) // cells_each
        table = np.arange(len(scopes)) if count == len(scopes) else np.zeros(len(scopes), np.int64)
        return cls(Ragged.of(scopes), table, np.arange(count + 1) * cells_each, cells)

    @classmethod
    def join(cls, parts: Sequence["Tables"]) -> "Tables":
        """Parts that hold the very same `cells` go on sharing them."""
        distinct = list({id(part.cells): part for part in parts}.values())
        firsts = starts_of(np.array([len(part.starts) - 1 for part in distinct], np.int64))
        first = {id(part.cells): at for part, at in zip(distinct, firsts, strict=False)}
        return cls(
            Ragged.join([part.scopes for part in parts]),
            _join([part.table + first[id(part.cells)] for part in parts], np.int32),
            join_starts(part.starts for part in distinct),
            Numbers.join([part.cells for part in distinct]),
        )

    def take(self, factors: np.ndarray) -> "Tables":
        """These factors, and only the tables that they read."""
        is_read = np.bincount(self.table[factors], minlength=len(self.starts) - 1) > 0
        lengths = np.diff(self.starts)
        return Tables(
            self.scopes.take(factors),
            (np.cumsum(is_read) - 1)[self.table[factors]],
            starts_of(lengths[is_read]),
            self.cells[np.repeat(is_read, lengths)],
        )


@dataclass(frozen=True)
class SparseTable:
    """One factor that lists a few distinct tuples, and has a default for all others."""

    scope: np.ndarray
    tuples: np.ndarray  # a row each
    cells: Numbers  # one for each tuple, then the default


@dataclass(frozen=True)
class Products:
    """Products of literals. Literal `k` holds where variable `scopes.items[k]` is `values[k]`."""

    scopes: Ragged
    values: np.ndarray

    @classmethod
    def of_literals(cls, literals: Ragged) -> "Products":
        """From DIMACS literals: `i` says that the i-th variable has value 1, `-i` that it has 0."""
        variables = Ragged(literals.starts, (np.abs(literals.items) - 1).astype(np.int32))
        return cls(variables, (literals.items > 0).astype(np.int32))

    @classmethod
    def of_tuples(cls, scope: np.ndarray, tuples: np.ndarray) -> "Products":
        scopes = Ragged.of(np.broadcast_to(scope, tuples.shape))
        return cls(scopes, tuples.astype(np.int32).ravel())

    @classmethod
    def join(cls, parts: Sequence["Products"]) -> "Products":
        values = _join([part.values for part in parts], np.int32)
        return cls(Ragged.join([part.scopes for part in parts]), values)

    def take(self, rows: np.ndarray) -> "Products":
        return Products(self.scopes.take(rows), self.values[positions(self.scopes.starts, rows)])

    def hold(self, x: np.ndarray) -> np.ndarray:
        return row_sums(self.scopes.starts, x[self.scopes.items] != self.values) == 0


@dataclass(frozen=True)
class Cubes:
    """Products that each add a weight, or are forbidden, where they hold.

    A clause is the cube of its negated literals.
    """

    products: Products
    weights: Numbers

    @classmethod
    def of_clauses(cls, literals: Ragged, weights: Numbers) -> "Cubes":
        return cls(Products.of_literals(Ragged(literals.starts, -literals.items)), weights)

    @classmethod
    def join(cls, parts: Sequence["Cubes"]) -> "Cubes":
        products = Products.join([part.products for part in parts])
        return cls(products, Numbers.join([part.weights for part in parts]))


@dataclass(frozen=True)
class LinearConstraints:
    """Hard rows `lower <= sum(coefficient * product) <= upper`, in int64 within `UNBOUNDED`."""

    starts: np.ndarray  # of each row among the products
    products: Products
    coefficients: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["LinearConstraints"]) -> "LinearConstraints":
        return cls(
            join_starts(part.starts for part in parts),
            Products.join([part.products for part in parts]),
            _join([part.coefficients for part in parts], np.int64),
            _join([part.lower for part in parts], np.int64),
            _join([part.upper for part in parts], np.int64),
        )

    @property
    def scopes(self) -> Ragged:
        """The variables of each row, once for each of their literals."""
        return Ragged(self.products.scopes.starts[self.starts], self.products.scopes.items)

    def take(self, rows: np.ndarray) -> "LinearConstraints":
        terms = positions(self.starts, rows)
        return LinearConstraints(
            starts_of(self.starts[1:][rows] - self.starts[rows]),
            self.products.take(terms),
            self.coefficients[terms],
            self.lower[rows],
            self.upper[rows],
        )

    def broken(self, x: np.ndarray) -> np.ndarray:
        sums = row_sums(self.starts, self.coefficients * self.products.hold(x))
        return (sums < self.lower) | (sums > self.upper)


@dataclass(frozen=True)
class FunctionFactor:
    """A Python function of a scope's labels, called at most once for each input."""

    scope: tuple[int, ...]
    labels: tuple[Sequence[Any], ...]
    function: Callable[..., Any]
    is_constraint: bool
    memo: dict[tuple[int, ...], Any] = field(default_factory=dict)

    def __call__(self, values: tuple[int, ...]) -> Any:
        if values not in self.memo:
            chosen = (labels[value] for labels, value in zip(self.labels, values, strict=True))
            self.memo[values] = self.function(*chosen)
        return self.memo[values]

    def at(self, x: np.ndarray) -> Any:
        return self(tuple(x[list(self.scope)].tolist()))


Term = Tables | SparseTable | Cubes | LinearConstraints | FunctionFactor | BlackBox
