"""A problem as every writer sees it: plain factors, with costs in Python's unbounded integers."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import LARGEST_INTEGER, Numbers, Sense, sign_of
from grayfactor.problem.ragged import Ragged
from grayfactor.problem.terms import Products

Cost = int | None  # in units of the last decimal; None forbids
Values = tuple[int, ...]
Cube = tuple[tuple[int, int], ...]  # pairs of a variable and its value

MOST_TABULATED = 2**17  # cells of one Python function or linear constraint
MOST_CELLS = 2**22  # of one listed table that a format needs in full


class UnfitError(Exception):
    """A format cannot hold the problem. The message says why."""


@dataclass(frozen=True, eq=False)
class Table:
    """Either `full`, in C order, or some `listed` tuples and a default for the others."""

    shape: Values
    full: list[Cost] | None = None
    listed: dict[Values, Cost] | None = None
    default: Cost = 0

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def cells(self) -> list[Cost]:
        if self.full is not None:
            return self.full
        if self.size > MOST_CELLS:
            raise UnfitError(
                f"a factor of {len(self.shape)} variables is too wide for a full table"
            )
        return [(self.listed or {}).get(values, self.default) for values in _tuples(self.shape)]

    def listing(self) -> tuple[Cost, dict[Values, Cost]]:
        """A default and the tuples that differ from it."""
        if self.listed is not None:
            return self.default, self.listed
        default = Counter(self.cells()).most_common(1)[0][0]
        cells = zip(_tuples(self.shape), self.cells(), strict=True)
        return default, {values: cost for values, cost in cells if cost != default}

    def pieces(self, besides: int) -> Iterator[tuple[Values, Cost]]:
        """Disjoint beginnings of tuples that cover all cells whose cost is not `besides`."""
        default, listed = self.listing()
        yield from ((values, cost) for values, cost in listed.items() if cost != besides)
        if default != besides:
            begun = {values[:k] for values in listed for k in range(len(values) + 1)}
            if not begun:
                yield (), default
            for stem in sorted(stem for stem in begun if len(stem) < len(self.shape)):
                branches = ((*stem, value) for value in range(self.shape[len(stem)]))
                yield from ((branch, default) for branch in branches if branch not in begun)

    @cached_property
    def costs(self) -> set[Cost]:
        if self.listed is None:
            return set(self.cells())
        return {*self.listed.values(), *[self.default] * (len(self.listed) < self.size)}

    @cached_property
    def span(self) -> tuple[int, int]:
        """The least and the greatest cost that is allowed."""
        allowed = [cost for cost in self.costs if cost is not None] or [0]
        return min(allowed), max(allowed)


class Factor(NamedTuple):
    scope: Values  # of distinct variables
    table: Table


class Row(NamedTuple):
    """A linear constraint."""

    terms: list[tuple[int, Cube]]
    lower: int
    upper: int


class Export:
    """A problem without black boxes, and the checks that several writers make on it."""

    def __init__(self, problem: Problem) -> None:
        self.objective = objective = problem.objective
        self.variables = problem.variables
        self.sense = problem.sense
        self.sizes: list[int] = objective.sizes.tolist()
        self.notes: list[str] = []
        self._single = cache(_single)  # so that what is found out about a table serves many cubes
        if objective.black_boxes:
            raise UnfitError("a black box can be called, but not written down")
        called = [
            objective.returned(function, [function(values) for values in self._few(function.scope)])
            for function in objective.functions
        ]
        sparse = [table.cells for table in objective.sparse]
        numbers = Numbers.join([objective.tables.cells, objective.cubes.weights, *sparse, *called])
        self.is_exact = numbers.is_exact
        costs, self.decimals = _in_units(numbers)
        self.unconstrained = list(map(_distinct, self._factors(iter(costs))))

    def _shape(self, scope: Sequence[int]) -> Values:
        return tuple(map(self.sizes.__getitem__, scope))

    def _shapes(self, scopes: Ragged) -> Iterator[Values]:
        return _rows(Ragged(scopes.starts, self.objective.sizes[scopes.items]))

    def _few(self, scope: Sequence[int], what: str = "Python function") -> Iterator[Values]:
        if math.prod(self._shape(scope)) > MOST_TABULATED:
            raise UnfitError(
                f"a {what} of {len(scope):,} variables needs a table of more than "
                f"{MOST_TABULATED:,} cells"
            )
        return _tuples(self._shape(scope))

    def _factors(self, costs: Iterator[Cost]) -> Iterator[Factor]:
        tables = self.objective.tables
        cells = [list(islice(costs, length)) for length in np.diff(tables.starts).tolist()]
        shared: dict[tuple[int, Values], Table] = {}
        keys = zip(tables.table.tolist(), self._shapes(tables.scopes), strict=True)
        for scope, key in zip(_rows(tables.scopes), keys, strict=True):
            if key not in shared:
                shared[key] = Table(key[1], cells[key[0]])
            yield Factor(scope, shared[key])
        scopes, values = self.objective.cubes.products.scopes, self.objective.cubes.products.values
        tuples = _rows(Ragged(scopes.starts, values))
        yield from map(
            Factor, _rows(scopes), map(self._single, self._shapes(scopes), tuples, costs)
        )
        for sparse in self.objective.sparse:
            scope = tuple(sparse.scope.tolist())
            listed = {tuple(values): next(costs) for values in sparse.tuples.tolist()}
            yield Factor(scope, Table(self._shape(scope), listed=listed, default=next(costs)))
        for function in self.objective.functions:
            shape = self._shape(function.scope)
            yield Factor(function.scope, Table(shape, list(islice(costs, math.prod(shape)))))

    @cached_property
    def rows(self) -> list[Row]:
        linear = self.objective.linear
        terms = list(zip(linear.coefficients.tolist(), _cubes(linear.products), strict=True))
        sides = zip(linear.lower.tolist(), linear.upper.tolist(), strict=True)
        extents = pairwise(linear.starts.tolist())
        return [Row(terms[a:b], *side) for (a, b), side in zip(extents, sides, strict=True)]

    @cached_property
    def factors(self) -> list[Factor]:
        """All factors, with each linear constraint as one."""
        return self._with_rows(lambda row: True)

    @cached_property
    def knapsacks(self) -> list[Row]:
        """The rows that are sums of single literals, and no clause."""
        return [row for row, clause in self._rows_and_clauses if not clause and _is_sum(row)]

    @cached_property
    def beside_knapsacks(self) -> list[Factor]:
        return self._with_rows(lambda row: not _is_sum(row))

    def _with_rows(self, is_tabulated: Callable[[Row], bool]) -> list[Factor]:
        wanted = (pair for pair in self._rows_and_clauses if pair[1] or is_tabulated(pair[0]))
        return self.unconstrained + [clause or self._tabulate(row) for row, clause in wanted]

    @cached_property
    def _rows_and_clauses(self) -> list[tuple[Row, Factor | None]]:
        return [(row, self._clause(row)) for row in self.rows]

    def _clause(self, row: Row) -> Factor | None:
        """A row over bits that only one extreme assignment breaks, however wide it is."""
        terms = [(weight, *cube[0]) for weight, cube in row.terms if weight and len(cube) == 1]
        variables = {variable for _, variable, _ in terms if self.sizes[variable] == 2}
        if not terms or len(variables) < len(row.terms):
            return None
        least = sum(min(weight, 0) for weight, _, _ in terms)
        most = sum(max(weight, 0) for weight, _, _ in terms)
        step = min(abs(weight) for weight, _, _ in terms)
        too_low = least < row.lower <= least + step and most <= row.upper
        too_high = most - step <= row.upper < most and least >= row.lower
        if not (too_low or too_high):
            return None
        values = tuple(value ^ ((weight > 0) == too_low) for weight, _, value in terms)
        return Factor(tuple(i for _, i, _ in terms), self._single((2,) * len(terms), values, None))

    def _tabulate(self, row: Row) -> Factor:
        scope = tuple(dict.fromkeys(variable for _, cube in row.terms for variable, _ in cube))
        points = np.array(list(self._few(scope, "linear constraint")))
        sums = np.zeros(len(points), np.int64)
        for weight, cube in row.terms:
            columns = points[:, [scope.index(variable) for variable, _ in cube]]
            sums += weight * (columns == [value for _, value in cube]).all(axis=1)
        holds = ((sums >= row.lower) & (sums <= row.upper)).tolist()
        return Factor(scope, Table(self._shape(scope), [0 if ok else None for ok in holds]))

    @cached_property
    def worst_total(self) -> int:
        """No feasible point is worse than this."""
        return sum(factor.table.span[self.sense == "min"] for factor in self.unconstrained)

    @cached_property
    def bound(self) -> int | None:
        """The total that a point must strictly beat, moved onto the grid of the costs."""
        if self.objective.must_beat is None:
            return None
        sign = sign_of(self.sense)
        return sign * math.ceil(sign * self.objective.must_beat * 10**self.decimals)

    @property
    def binding_bound(self) -> int | None:
        """The bound, unless it is known to exclude nothing."""
        if self.bound is None or sign_of(self.sense) * (self.worst_total - self.bound) < 0:
            return None
        return self.bound

    def require_sense(self, sense: Sense) -> None:
        if self.sense != sense:
            raise UnfitError(f"it is {sense}imised, and the problem is {self.sense}imised")

    def require_bits(self) -> None:
        for name, size in zip(self.variables.names, self.sizes, strict=True):
            if size != 2:
                raise UnfitError(f"its variables have two values, and {name!r} has {size}")

    def require_integers(self) -> None:
        if self.decimals:
            raise UnfitError("its costs are whole numbers, and the problem's are not")

    def require_no_bound(self) -> None:
        if self.binding_bound is not None:
            raise UnfitError("it has no bound on the total, and the problem's may exclude points")

    def require_no_negative_constant(self) -> int:
        """The constant that remains once each table's least cost is taken out of it."""
        constant = sum(factor.table.span[0] for factor in self.unconstrained)
        if constant < 0:
            raise UnfitError("its costs cannot be negative, and the problem's are")
        return constant

    def rename(
        self, names: Sequence[Hashable], labels: Sequence[Sequence[Any]] | None = None
    ) -> None:
        """Note what the file will call the variables and their values, where that is new."""
        if list(names) != self.variables.names:
            self.notes.append(
                f"Variable names are not all kept; the order is, from {names[0]} to {names[-1]}."
            )
        pairs = zip(self.variables.labels, labels or map(range, self.sizes), strict=True)
        if any(old != new and list(old) != list(new) for old, new in pairs):
            self.notes.append("Value labels are not all kept; each value keeps its place.")

    def text(self, cost: int, more_decimals: int = 0) -> str:
        """A plain decimal with no exponent, which a reader will take as exactly as it was given."""
        text = decimal_text(cost, self.decimals + more_decimals)
        text = text.rstrip("0").rstrip(".") if "." in text else text
        if abs(cost) > LARGEST_INTEGER and abs(int(text.replace(".", ""))) > LARGEST_INTEGER:
            if self.is_exact:
                raise UnfitError(f"it would need the number {text}, which is past 64 bits")
            return text if "." in text else f"{text}.0"
        return text


def decimal_text(units: int, decimals: int) -> str:
    if not decimals:
        return str(units)
    whole, fraction = divmod(abs(units), 10**decimals)
    return f"{'-' * (units < 0)}{whole}.{fraction:0{decimals}}"


def spaced(*items: Any) -> str:
    return " ".join(map(str, items))


def _tuples(shape: Values) -> Iterator[Values]:
    return product(*map(range, shape))


def _rows(ragged: Ragged) -> Iterator[Values]:
    items = tuple(ragged.items.tolist())
    return (items[start:end] for start, end in pairwise(ragged.starts.tolist()))


def _cubes(products: Products) -> list[Cube]:
    values = _rows(Ragged(products.scopes.starts, products.values))
    rows = zip(_rows(products.scopes), values, strict=True)
    return [tuple(zip(*row, strict=True)) for row in rows]


def _in_units(numbers: Numbers) -> tuple[list[Cost], int]:
    """Integers and the fewest decimals that hold them. A float counts as it prints."""
    units, decimals = numbers.values, numbers.decimals
    if numbers.is_exact:
        while decimals and not (units % 10).any():
            units, decimals = units // 10, decimals - 1
        costs = units.tolist()
    else:
        distinct, which = np.unique(units, return_inverse=True)
        printed = [Decimal(repr(value)).normalize() for value in distinct.tolist()]
        decimals = max([0, *(-int(value.as_tuple().exponent) for value in printed)])
        costs = np.array([int(value.scaleb(decimals)) for value in printed], object)[which].tolist()
    for position in np.flatnonzero(numbers.forbidden).tolist():
        costs[position] = None
    return costs, decimals


def _is_sum(row: Row) -> bool:
    return {len(cube) for _, cube in row.terms} == {1}


def _single(shape: Values, values: Values, cost: Cost) -> Table:
    return Table(shape, listed={values: cost})


def _distinct(factor: Factor) -> Factor:
    """The same factor with each variable once, which other programs insist on."""
    scope, table = factor
    if len(set(scope)) == len(scope):
        return factor
    default, listed = table.listing()
    merged = {}
    for values, cost in listed.items():
        chosen = dict(zip(scope, values, strict=True))
        if tuple(map(chosen.get, scope)) == values:
            merged[tuple(chosen.values())] = cost
    sizes = dict(zip(scope, table.shape, strict=True))
    return Factor(tuple(sizes), Table(tuple(sizes.values()), listed=merged, default=default))
