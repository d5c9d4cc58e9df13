"""toulbar2's wcsp: a header, domain sizes, then functions as a default cost and listed tuples."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from grayfactor.errors import InputError
from grayfactor.formats import networks
from grayfactor.formats.export import Cost, Export, Table, spaced
from grayfactor.formats.scanning import INTEGER, WORD
from grayfactor.formats.tokens import Syntax, Tokens
from grayfactor.jit import kernel
from grayfactor.problem.builder import Problem

SYNTAX = Syntax()


def read(tokens: Tokens) -> Problem:
    at = _after_name(tokens)
    count = tokens.count(at, "the number of variables")
    tokens.check_variable_count(at, count)
    tokens.count(at + 1, "the largest domain size")
    promised = tokens.count(at + 2, "the number of functions")
    bound = tokens.count(at + 3, "the upper bound, a whole number")
    problem = networks.read_variables(tokens, at + 4, count, "min", intervals=True)
    problem.must_beat = Fraction(bound)

    heads = np.empty(min(promised, tokens.end) + 1, np.int64)
    heads[0] = at + 4 + count
    found = _walk(tokens.kinds, tokens.values, tokens.end, heads)
    heads, stop = heads[:found], int(heads[found])
    arities = np.abs(tokens.values[heads])
    scopes = networks.read_scopes(tokens, heads + 1, arities, count)
    if found < promised:
        raise _fault(tokens, stop, f"function {found + 1:,} of {promised:,}")
    tokens.expect_end(stop, f"the {promised:,} function(s) that the header promises")

    defaults = heads + arities + 1
    counts = tokens.values[defaults + 1]
    sources = _sources(tokens, heads, counts)
    if (tokens.values[defaults] != tokens.values[defaults[sources]]).any():
        problem.notes.append("Where a table is reused, the default cost saved with it applies.")
    sizes = problem.variables.sizes
    dialect = networks.Dialect(
        lambda where: tokens.capped(where, "a whole cost of 0 or more", bound),
        lambda where, variables: tokens.integers(where, "a value", 0, sizes[variables] - 1),
        may_repeat=True,
    )
    functions = networks.Functions(heads, scopes, sources, defaults, defaults + 2, counts)
    networks.add_functions(tokens, problem, functions, dialect)
    return problem


def _after_name(tokens: Tokens) -> int:
    """A name may have blanks in it, be a number, or stand alone and be taken for a title."""
    at = tokens.first
    if tokens.kinds[at] != WORD:
        return at if at and tokens.next_line(at) != at + 5 else at + 1
    line = tokens.kinds[at : tokens.next_line(at)]
    if len(line) > 5 and line[-5] == WORD and (line[:-4] == WORD).all():
        return at + len(line) - 4
    return at + 1


@kernel
def _walk(kinds: np.ndarray, values: np.ndarray, end: int, heads: np.ndarray) -> int:
    """Find where each function starts, and return how many are whole tables."""
    for function in range(len(heads) - 1):
        at = heads[function]
        arity = abs(values[at])
        if kinds[at] != INTEGER or arity > end - at - 3:
            return function
        at += arity + 3
        tuples = values[at - 1] if values[at - 1] > 0 else 0
        if kinds[at - 1] != INTEGER or values[at - 2] < 0 or tuples > (end - at) // (arity + 1):
            return function
        heads[function + 1] = at + tuples * (arity + 1)
    return len(heads) - 1


def _fault(tokens: Tokens, at: int, function: str) -> InputError:
    """Why the walk stopped at this function."""
    if tokens.kinds[at] != INTEGER:
        return tokens.unexpected(at, f"the arity of {function}")
    default = at + abs(int(tokens.values[at])) + 1
    if default + 1 < tokens.end:
        if tokens.values[default] == -1 and tokens.kinds[default + 1] == WORD:
            return networks.global_function(tokens, default + 1)
        if tokens.values[default] < 0:
            return tokens.unexpected(default, "a default cost of 0 or more")
        if tokens.kinds[default + 1] != INTEGER:
            return tokens.unexpected(default + 1, "the number of tuples")
    cause = f"the file ends inside {function}, which starts on line {tokens.line(at)}"
    return tokens.error(tokens.end, cause)


def _sources(tokens: Tokens, heads: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A negative arity saves a function's table, and a count of -j reuses the j-th one saved."""
    saved = np.flatnonzero(tokens.values[heads] < 0)
    users = np.flatnonzero(counts < 0)
    tokens.refuse(
        -counts[users] > np.searchsorted(saved, users),
        heads[users],
        lambda k: f"shared table {-counts[users[k]]} has not been saved before this function",
    )
    sources = np.arange(len(heads))
    sources[users] = saved[-counts[users] - 1]
    return networks.follow(sources)


def write(export: Export) -> Iterator[str]:
    export.require_sense("min")
    export.require_integers()
    export.require_no_negative_constant()
    export.rename(range(len(export.sizes)))
    factors = export.factors
    bound = export.worst_total + 1 if export.bound is None else max(export.bound, 0)

    def text(cost: Cost, less: int = 0) -> str:
        return str(bound) if cost is None or cost - less >= bound else export.text(cost - less)

    # Costs cannot be negative, so if any is, each table gives its least cost to a constant.
    lifts = any(table.span[0] < 0 for _, table in factors)
    yield spaced(
        "problem", len(export.sizes), max(export.sizes, default=0), len(factors) + lifts, bound
    )
    yield spaced(*export.sizes)
    if lifts:
        yield spaced(0, text(sum(table.span[0] for _, table in factors)), 0)
    uses = Counter(table for scope, table in factors if len(scope) > 1)
    saved: dict[Table, str] = {}
    for scope, table in factors:
        if table in saved:
            yield spaced(len(scope), *scope, saved[table])
            continue
        default, listed = table.listing()
        least = table.span[0] * lifts
        # A default that no tuple has may lie below the least cost.
        written = text(default if default in table.costs else least, least)
        if uses[table] > 1:
            saved[table] = spaced(written, -len(saved) - 1)
        yield spaced(-len(scope) if table in saved else len(scope), *scope, written, len(listed))
        yield from (spaced(*values, text(cost, least)) for values, cost in listed.items())
