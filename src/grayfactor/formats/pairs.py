"""What the five formats that list `i j weight` have in common."""

from collections import defaultdict
from functools import cache
from itertools import compress, product

import numpy as np

from grayfactor.errors import LimitError
from grayfactor.formats.export import Export, Table, UnfitError, Values
from grayfactor.formats.tokens import Syntax, Tokens, summable
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import LARGEST_INTEGER, Numbers, Sense
from grayfactor.problem.quadratic import qubo_terms
from grayfactor.problem.variables import Domain

# Spreadsheets export these lists too. A decimal comma makes a fourth field, which is refused.
SYNTAX = Syntax(comments=b"%cC", blanks=b',;"')


def header(tokens: Tokens, at: int, *fields: str) -> list[int]:
    """A line that holds these counts and nothing else."""
    counts = []
    for k, field in enumerate(fields):
        if k and tokens.leads[at + k]:
            raise tokens.error(at, f"the line ends where {field} should be")
        counts.append(tokens.count(at + k, field))
    if not tokens.leads[at + len(fields)]:
        raise tokens.unexpected(at + len(fields), f"the end of the line after {fields[-1]}")
    return counts


def numbered(
    tokens: Tokens, at: int, sense: Sense, count: int, base: int = 1, domain: Domain = 2
) -> Problem:
    """A problem whose variables are named by their numbers."""
    tokens.check_variable_count(at, count)
    problem = Problem(sense)
    problem.add_variables(range(base, base + count), domain)
    return problem


def rows(tokens: Tokens, at: int, end: int, promised: int | None = None) -> np.ndarray:
    """The first token of each line from `at` to `end`, having checked that each line has three."""
    lines = at + np.flatnonzero(tokens.leads[at:end])
    fields = np.diff(lines, append=end)
    tokens.refuse(
        fields != 3,
        lines,
        lambda k: f"expected two indices and a weight, but the line has {fields[k]} field(s)",
    )
    if promised is not None and promised != len(lines):
        raise tokens.error(
            lines[promised] if promised < len(lines) else end,
            f"the header promises {promised:,} entries, but there are {len(lines):,}",
        )
    return lines


def entries(
    tokens: Tokens, lines: np.ndarray, problem: Problem, base: int = 1
) -> tuple[np.ndarray, Numbers]:
    """The positions and the weight on each line, with a note if a pair is listed twice."""
    count = len(problem.variables)
    ends = np.column_stack([lines, lines + 1]).ravel()
    pairs = tokens.integers(ends, "an index", base, base + count - 1).reshape(-1, 2) - base
    weights = tokens.numbers(lines + 2, "a finite number")
    left, right = pairs.T
    keys = np.sort(np.minimum(left, right) * count + np.maximum(left, right))
    if repeats := np.count_nonzero(keys[1:] == keys[:-1]):
        problem.notes.append(
            f"{repeats:,} line(s) repeat a pair, in either order; the weights were summed."
        )
    return pairs, summable(weights, weights.values)


def symmetric_matrix(tokens: Tokens, at: int, end: int, sense: Sense) -> Problem:
    """A header `n m` and one triangle of a matrix, so that a pair counts twice."""
    count, promised = header(tokens, at, "the number of variables", "the number of entries")
    problem = numbered(tokens, at, sense, count)
    lines = rows(tokens, at + 2, end, promised)
    pairs, weights = entries(tokens, lines, problem)
    times = 1 + (pairs[:, 0] != pairs[:, 1])
    if weights.is_exact:
        tokens.refuse(
            np.abs(weights.values) > LARGEST_INTEGER // times,
            lines,
            lambda _: "twice this weight is past the limit of 2^63 - 1",
            LimitError,
        )
    problem.add_terms(*qubo_terms(pairs, Numbers.allowed(weights.values * times, weights.decimals)))
    return problem


class Quadratic:
    """A problem over bits as `constant + sum(linear[i] x[i]) + sum(couplers[i, j] x[i] x[j])`."""

    def __init__(self, export: Export, sense: Sense) -> None:
        export.require_sense(sense)
        export.require_bits()
        export.require_no_bound()
        self.export, self.count = export, len(export.sizes)
        monomials_of = cache(_monomials)
        self.constant, self.linear = 0, [0] * self.count
        sums: defaultdict[Values, int] = defaultdict(int)
        for scope, table in export.factors:
            for axes, coefficient in monomials_of(table):
                if len(axes) > 1:
                    sums[tuple(sorted([scope[axis] for axis in axes]))] += coefficient
                elif axes:
                    self.linear[scope[axes[0]]] += coefficient
                else:
                    self.constant += coefficient
        keys = [key for key, weight in sums.items() if weight]
        if (degree := max(map(len, keys), default=0)) > 2:
            raise UnfitError(f"its terms join two variables at most, and one here joins {degree}")
        order = np.lexsort(np.array(keys, np.int32).reshape(-1, 2).T[::-1]).tolist()
        self.couplers = {keys[k]: sums[keys[k]] for k in order}

    def coupler_sums(self) -> list[int]:
        """For each variable, the sum of the couplers that it is in."""
        sums = [0] * self.count
        for pair, weight in self.couplers.items():
            for i in pair:
                sums[i] += weight
        return sums

    def require_zero(self, constant: int) -> None:
        if constant:
            raise UnfitError("it has no constant term, and the problem needs one")

    def lines(self, base: int, diagonal: list[int], quarters: int) -> list[str]:
        """The entries that are not 0: a diagonal given in quarters, and so many of each coupler."""
        ends: list[Values] = [(i, i) for i, weight in enumerate(diagonal) if weight]
        weights = [*filter(None, diagonal), *(quarters * one for one in self.couplers.values())]
        texts = {one: self.export.text(25 * one, more_decimals=2) for one in set(weights)}
        # What the reader will do: it doubles some weights, and turns huge decimals into floats.
        places = max((len(text.partition(".")[2]) for text in texts.values()), default=0)
        total = 25 * sum(map(abs, weights)) * 10**places // 10 ** (self.export.decimals + 2)
        if self.export.is_exact and places > self.export.decimals and total >= 2**61:
            raise UnfitError("its weights would be fractions too large to stay exact")
        for weight in set(self.couplers.values()) if quarters == 2 else ():
            self.export.text(weight)
        listed = zip([*ends, *self.couplers], weights, strict=True)
        return [f"{i + base} {j + base} {texts[weight]}" for (i, j), weight in listed]


def _monomials(table: Table) -> list[tuple[Values, int]]:
    """A table over bits as a polynomial: which axes each term has, and its coefficient."""
    if None in table.costs:
        raise UnfitError("it has no hard constraints, and the problem does")
    coefficients = [cost or 0 for cost in table.cells()]
    for axis in range(len(table.shape)):
        for cell in range(len(coefficients)):
            if cell >> axis & 1:
                coefficients[cell] -= coefficients[cell ^ 1 << axis]
    terms = zip(product((0, 1), repeat=len(table.shape)), coefficients, strict=True)
    return [(tuple(compress(range(len(bits)), bits)), weight) for bits, weight in terms if weight]


def symmetric_lines(export: Export, sense: Sense) -> list[str]:
    """What `symmetric_matrix` reads."""
    form = Quadratic(export, sense)
    form.require_zero(form.constant)
    export.rename(range(1, form.count + 1))
    lines = form.lines(1, [4 * weight for weight in form.linear], quarters=2)
    return [f"{form.count} {len(lines)}", *lines]
