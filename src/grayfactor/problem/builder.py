"""The problem that users fill in."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from grayfactor.errors import InputError, LimitError
from grayfactor.problem.numbers import Numbers, Sense, Value, sign_of
from grayfactor.problem.objective import Objective
from grayfactor.problem.quadratic import (
    cut_terms,
    ising_terms,
    matrix_entries,
    qubo_terms,
)
from grayfactor.problem.ragged import Ragged, starts_of
from grayfactor.problem.terms import (
    UNBOUNDED,
    BlackBox,
    Cubes,
    FunctionFactor,
    LinearConstraints,
    Products,
    SparseTable,
    Tables,
    Term,
)
from grayfactor.problem.variables import (
    Domain,
    Variables,
    check_variable_count,
    labels_of,
    whole_numbers,
)

Scope = Iterable[Hashable]


class Problem:
    """Discrete variables, a sum of factors to minimise or maximise, and hard constraints.

    Single factors name their variables. The bulk methods, whose names are plural, take positions.
    """

    def __init__(self, sense: Sense = "min") -> None:
        if sense not in ("min", "max"):
            raise InputError(f"sense is 'min' or 'max', not {sense!r}")
        self.sense: Sense = sense
        self.variables = Variables()
        self.must_beat: Fraction | None = None  # only totals strictly better are feasible
        self.notes: list[str] = []  # what a reader assumed, for the user to see
        self._terms: list[Term] = []
        self._tables: dict[tuple[Any, ...], Numbers] = {}
        self._objective: Objective | None = None

    def __repr__(self) -> str:
        return f"<Problem: {self.sense} over {len(self.variables):,} variables>"

    @classmethod
    def from_qubo(cls, matrix: Any, sense: Sense = "min") -> "Problem":
        """`x @ matrix @ x` over bits, for a dense or SciPy sparse matrix."""
        problem = cls(sense)
        count, pairs, weights = matrix_entries(matrix)
        problem.add_variables(count)
        problem.add_terms(*qubo_terms(pairs, _finite(weights)))
        return problem

    @classmethod
    def from_ising(cls, couplings: Any, fields: Any = None, sense: Sense = "min") -> "Problem":
        """`s @ couplings @ s + fields @ s` over spins of -1 and 1."""
        problem = cls(sense)
        count, pairs, weights = matrix_entries(couplings)
        problem.add_variables(count, (-1, 1))
        loop = pairs[:, 0] == pairs[:, 1]
        strengths = _finite(weights)
        problem.add_terms(*ising_terms(pairs[~loop], strengths[~loop]))
        problem.add_terms(Tables.uniform(pairs[loop, :0], strengths[loop], 1))
        if fields is not None:
            if np.shape(fields) != (count,):
                raise InputError(f"expected {count} fields, one a spin")
            own = np.arange(count).repeat(2).reshape(-1, 2)
            problem.add_terms(*ising_terms(own, _finite(fields)))
        return problem

    @classmethod
    def from_maxcut(cls, edges: Any, weights: Any = 1, nodes: int | None = None) -> "Problem":
        """The largest cut of a graph, whose `edges` are pairs of node numbers from 0."""
        problem = cls("max")
        pairs = whole_numbers(edges, "edges")
        if pairs.size and pairs.shape[1:] != (2,):
            raise InputError("edges are pairs of nodes; give their weights separately")
        problem.add_variables(int(pairs.max(initial=-1)) + 1 if nodes is None else nodes)
        pairs = problem._scopes(pairs.reshape(-1, 2))
        problem.add_terms(*cut_terms(pairs, _one_each(_finite(weights), len(pairs), "edge")))
        return problem

    def add_variable(self, name: Hashable, domain: Domain = 2) -> None:
        """Add a variable with these labels, or with the labels 0 to `domain` - 1."""
        self.add_variables([name], domain)

    def add_variables(self, names: int | Iterable[Hashable], domain: Domain = 2) -> range:
        """Add variables that share a domain, and return their positions.

        Given a count, each variable is named by its position.
        """
        if isinstance(names, int | np.integer):
            check_variable_count(names)
            names = range(len(self.variables), len(self.variables) + names)
        listed = names if isinstance(names, range) else list(names)
        return self.variables.extend(listed, [labels_of(domain)] * len(listed))

    def add_factor(self, scope: Scope, table: Any, default: Value = 0) -> None:
        """Add a term to the objective. The worst infinity, as a value, forbids.

        `table` is an array with its axes in scope order, a function of the labels, or a mapping
        from tuples of labels to values, in which case all other tuples have the `default`.
        """
        positions = self.variables.scope(scope)
        if callable(table):
            self._add_function(positions, table, is_constraint=False)
        elif isinstance(table, Mapping):
            self._add_sparse(positions, table, default)
        else:
            shape = tuple(len(self.variables.labels[i]) for i in positions)
            if _shape_of(table) != shape:
                raise InputError(f"the table has shape {_shape_of(table)}; its scope needs {shape}")
            cells = Numbers.of(table, self.sense)
            content = (cells.values.tobytes(), cells.forbidden.tobytes())
            cells = self._tables.setdefault((*content, cells.is_exact, cells.decimals), cells)
            self.add_terms(Tables.uniform(np.array([positions]), cells, len(cells)))

    def add_factors(self, scopes: Any, tables: Any) -> None:
        """Add a factor for each row of positions: `tables` has one a row, or is one for all."""
        rows, shape = self._scopes(scopes), _shape_of(tables)
        if not len(rows):
            return
        sizes = self.variables.sizes[rows]
        needed = tuple(sizes[0].tolist())
        if (sizes != needed).any():
            raise InputError("factors added together must have the same domain sizes, axis by axis")
        if shape not in (needed, (len(rows), *needed)):
            raise InputError(
                f"the tables have shape {shape}; expected {(len(rows), *needed)} or {needed}"
            )
        self.add_terms(Tables.uniform(rows, Numbers.of(tables, self.sense), math.prod(needed)))

    def add_constraint(self, scope: Scope, allowed: Any) -> None:
        """Allow only some values: by a function of the labels, an array of booleans, or a set of
        tuples of labels."""
        worst = sign_of(self.sense) * math.inf
        if callable(allowed):
            self._add_function(self.variables.scope(scope), allowed, is_constraint=True)
        elif isinstance(allowed, set | frozenset):
            self.add_factor(scope, dict.fromkeys(sorted(allowed, key=repr), 0), default=worst)
        elif _shape_of(allowed) is not None and np.asarray(allowed).dtype == np.bool_:
            self.add_factor(scope, np.where(allowed, 0, worst))
        else:
            raise InputError("a constraint is a function, an array of booleans or a set of tuples")

    def add_clause(self, literals: Mapping[Hashable, Any], weight: Value | None = None) -> None:
        """Ask that at least one of these two-valued variables takes the label given for it.

        Breaking the clause makes the objective worse by `weight`. With no weight it is hard.
        """
        positions = zip(self.variables.scope(literals), literals.values(), strict=True)
        signed = [(i + 1) * (1 if self.variables.value_index(i, v) else -1) for i, v in positions]
        self.add_clauses([signed], weight)

    def add_clauses(self, clauses: Sequence[Sequence[int]], weights: Any = None) -> None:
        """Add clauses of DIMACS literals: `i` wants the i-th variable, from 1, at its second value,
        and `-i` at its first. `weights` is one a clause or one for all; `None` or `inf` is hard."""
        if isinstance(clauses, np.ndarray):
            lengths, flat = np.full(len(clauses), clauses.shape[-1]), clauses.ravel()
        else:
            lengths = np.fromiter(map(len, clauses), np.int64)
            flat = np.array(list(chain.from_iterable(clauses)))
        literals = whole_numbers(flat, "literals")
        for literal in literals[(literals == 0) | (np.abs(literals) > len(self.variables))][:1]:
            raise InputError(f"literal {literal} is not one of ±1 to ±{len(self.variables)}")
        if (self.variables.sizes[np.abs(literals) - 1] != 2).any():
            raise InputError("a clause needs variables with two values")
        costs = Numbers.of(math.inf if weights is None else weights, "min")
        costs = _one_each(costs, len(lengths), "clause")
        values = Numbers(sign_of(self.sense) * costs.values, costs.forbidden, costs.decimals)
        rows = Ragged(starts_of(lengths), literals.astype(np.int32))
        self.add_terms(Cubes.of_clauses(rows, values))

    def add_linear_constraint(
        self,
        coefficients: Mapping[Hashable, Any],
        lower: Value | None = None,
        upper: Value | None = None,
    ) -> None:
        """Require `lower <= sum <= upper`, without ever building a table.

        A variable adds its coefficient times its numeric label. Or give it a mapping from labels to
        what they add. Numbers count as they print, so that 0.1 + 0.2 <= 0.3 holds.
        """
        literals = []
        for name, coefficient in coefficients.items():
            i = self.variables.position(name)
            if not isinstance(coefficient, Mapping):
                labels = self.variables.labels[i]
                coefficient = {v: _as_printed(coefficient) * _as_printed(v) for v in labels}
            for label, amount in coefficient.items():
                if amount:
                    literals.append((i, self.variables.value_index(i, label), _as_printed(amount)))
        scale = math.lcm(*(amount.denominator for *_, amount in literals))
        amounts = [int(amount * scale) for *_, amount in literals]
        if sum(map(abs, amounts)) >= UNBOUNDED:
            raise LimitError("a constraint's coefficients need more than 61 bits: round them")

        def side(bound: Value, inward: Callable[[Fraction], int]) -> np.ndarray:
            scaled = bound if abs(bound) == math.inf else inward(_as_printed(bound) * scale)
            return np.array([max(-UNBOUNDED, min(UNBOUNDED, scaled))], np.int64)

        where = np.array([literal[:2] for literal in literals], np.int32).reshape(-1, 2)
        self.add_terms(
            LinearConstraints(
                np.array([0, len(literals)]),
                Products(Ragged.of(where[:, :1]), where[:, 1]),
                np.array(amounts, np.int64),
                side(-math.inf if lower is None else lower, math.ceil),
                side(math.inf if upper is None else upper, math.floor),
            )
        )

    def add_black_box(
        self,
        function: Callable[[Any], Any] | None,
        scopes: Iterable[Scope] | None = None,
        complete: bool = False,
        labels: bool = False,
    ) -> None:
        """Add a term that can only be called whole, and returns NaN where it fails.

        It gets an array of value indices, or with `labels` a mapping from name to label. `scopes`
        are definition sets believed to be in it, and `complete` says that there are no others.
        """
        if function is not None and not callable(function):
            raise InputError(f"a black box is a function, not {function!r}")
        believed = () if scopes is None else tuple(tuple(self.variables.scope(s)) for s in scopes)
        self.add_terms(BlackBox(function, believed, complete, labels))

    def add_terms(self, *terms: Term) -> None:
        """Add terms in their stored form, unchecked. This is how the readers add theirs."""
        self._terms.extend(terms)
        self._objective = None

    @property
    def objective(self) -> Objective:
        """The terms as they stand, gathered by kind."""
        held = self._objective
        if (
            held is None
            or held.sizes is not self.variables.sizes
            or (held.sense, held.must_beat) != (self.sense, self.must_beat)
        ):
            held = Objective.gather(self._terms, self.sense, self.variables.sizes, self.must_beat)
            self._objective, self._terms = held, held.terms
        return held

    def evaluate(self, x: Any) -> Value:
        """The objective at value indices in variable order, or at a mapping from name to label.

        An infeasible point has the worst infinity, and no black box is called for it.
        """
        point = self.variables.point(x)
        parts = self.objective.parts(point)
        return self.objective.value(parts, () if parts.forbidden.any() else self.call(point))

    def call(self, x: np.ndarray) -> list[Any]:
        """What each black box returns at a checked point."""
        answers = []
        for box in self.objective.black_boxes:
            if box.function is None:
                raise InputError("the black box has no function to call")
            argument = self.variables.assignment(x) if box.takes_labels else x.astype(np.int64)
            answers.append(box.function(argument))
        return answers

    def _add_function(self, scope: list[int], function: Any, is_constraint: bool) -> None:
        labels = tuple(self.variables.labels[i] for i in scope)
        self.add_terms(FunctionFactor(tuple(scope), labels, function, is_constraint))

    def _add_sparse(self, scope: list[int], listed: Mapping[Any, Any], default: Value) -> None:
        tuples = np.zeros((len(listed), len(scope)), np.int32)
        for row, key in zip(tuples, listed, strict=True):
            bare = len(scope) == 1 and key in self.variables.labels[scope[0]]
            labels = (key,) if bare else key
            if not isinstance(labels, tuple) or len(labels) != len(scope):
                raise InputError(f"expected a tuple of {len(scope)} labels, not {key!r}")
            row[:] = list(map(self.variables.value_index, scope, labels))
        if len(np.unique(tuples, axis=0)) < len(tuples):
            raise InputError("the table lists a tuple twice")
        cells = Numbers.of([*listed.values(), default], self.sense)
        self.add_terms(SparseTable(np.array(scope, np.int32), tuples, cells))

    def _scopes(self, given: Any) -> np.ndarray:
        rows = whole_numbers(given, "scopes")
        if rows.size and rows.ndim != 2:
            raise InputError(
                "scopes are a matrix, with a row of variable positions for each factor"
            )
        for position in rows[(rows < 0) | (rows >= len(self.variables))][:1]:
            raise InputError(f"position {position} is not one of 0 to {len(self.variables) - 1}")
        return rows


def _shape_of(table: Any) -> tuple[int, ...]:
    try:
        return np.shape(table)
    except ValueError:
        raise InputError("the rows of the table differ in length") from None


def _finite(given: Any) -> Numbers:
    numbers = Numbers.of(given, "min")
    if numbers.forbidden.any():
        raise InputError("a weight is infinite")
    return numbers


def _one_each(numbers: Numbers, count: int, what: str) -> Numbers:
    if len(numbers) not in (1, count):
        raise InputError(f"expected one weight, or {count}, one for each {what}")
    return numbers[np.arange(count) % max(len(numbers), 1)]


def _as_printed(number: Any) -> Fraction:
    try:
        return Fraction(str(int(number) if isinstance(number, bool | np.bool_) else number))
    except ValueError:
        raise InputError(f"a linear constraint needs finite numbers, not {number!r}") from None
