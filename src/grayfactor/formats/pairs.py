"""What the five formats that list `i j weight` have in common."""

import numpy as np

from grayfactor.errors import LimitError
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
