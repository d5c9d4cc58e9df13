"""UAI models and their evidence. Entries multiply, so the problem holds base-10 logarithms."""

import math
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np

from grayfactor.formats import networks
from grayfactor.formats.export import Cost, Export, UnfitError, spaced
from grayfactor.formats.files import without_compression
from grayfactor.formats.scanning import INTEGER
from grayfactor.formats.tokens import Syntax, Tokens
from grayfactor.jit import kernel
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import Numbers
from grayfactor.problem.ragged import Ragged, runs, starts_of
from grayfactor.problem.terms import SparseTable, Tables

SYNTAX = Syntax(comments=b"%cC", keywords=("markov", "bayes"))

_MOST_OBSERVED_VALUES = 4096  # an observation of a larger domain is a sparse table
_LARGEST_EXPONENT = 307
_MOST_ENTRIES = 100_000_000


def read(tokens: Tokens) -> Problem:
    at = tokens.first
    if not tokens.spell(at, *SYNTAX.keywords):
        raise tokens.unexpected(at, "MARKOV or BAYES")
    count = tokens.count(at + 1, "the number of variables")
    tokens.check_variable_count(at + 1, count)
    problem = networks.read_variables(tokens, at + 2, count, "max", intervals=False)
    factors = tokens.count(at + 2 + count, "the number of factors")

    heads, at = _rows(tokens, at + 3 + count, factors)
    scopes = networks.read_scopes(tokens, heads + 1, tokens.values[heads], count)
    _check_all_found(tokens, at, len(heads), factors, "scope")
    heads, at = _rows(tokens, at, factors)
    # A wrong length derails all that follows, so the lengths are checked first.
    claimed = np.append(heads, at)[: min(factors, len(heads) + int(tokens.kinds[at] == INTEGER))]
    cells = networks.full_sizes(scopes, problem.variables.sizes)[: len(claimed)]
    lengths = tokens.values[claimed]
    networks.check_full(tokens, claimed, lengths, cells)
    _check_all_found(tokens, at, len(heads), factors, "table")
    tokens.expect_end(at, "the last table")
    logarithms = _logarithms(tokens, runs(heads + 1, lengths))
    problem.add_terms(Tables(scopes, np.arange(factors), starts_of(lengths), logarithms))
    return problem


def _rows(tokens: Tokens, at: int, count: int) -> tuple[np.ndarray, int]:
    """Up to `count` whole rows that are each led by their length, and the token after them."""
    heads = np.empty(min(count, tokens.end) + 1, np.int64)
    heads[0] = at
    found = _walk(tokens.kinds, tokens.values, tokens.end, heads)
    return heads[:found], int(heads[found])


@kernel
def _walk(kinds: np.ndarray, values: np.ndarray, end: int, heads: np.ndarray) -> int:
    for row in range(len(heads) - 1):
        at = heads[row]
        if kinds[at] != INTEGER or values[at] < 0 or values[at] >= end - at:
            return row
        heads[row + 1] = at + 1 + values[at]
    return len(heads) - 1


def _check_all_found(tokens: Tokens, at: int, found: int, promised: int, what: str) -> None:
    if found < promised:
        row = f"{what} {found + 1:,} of {promised:,}"
        tokens.run(at + 1, tokens.count(at, f"the length of {row}"), f"entries of {row}")


def _logarithms(tokens: Tokens, where: np.ndarray) -> Numbers:
    wanted = "a finite number of 0 or more"
    entries, signs = tokens.floats(where, wanted), tokens.values[where]
    tokens.expect(signs >= 0, where, wanted)
    forbidden = signs == 0
    ordinary = (entries > 1e-300) & (entries < 1e300)
    logarithms = np.log10(entries, out=np.zeros(len(where)), where=ordinary)
    extreme = ~(ordinary | forbidden)
    logarithms[extreme] = [float(Decimal(text).log10()) for text in tokens.texts(where[extreme])]
    return Numbers(logarithms, forbidden)


def evidence_beside(model: Path) -> Path | None:
    """The evidence file that goes with a model by its name, if there is one."""
    names = (Path(f"{path}.evid") for path in (model, without_compression(model)))
    return next((name for name in names if name.exists()), None)


def observe(problem: Problem, tokens: Tokens) -> None:
    """Apply evidence: a count and as many `variable value` pairs, perhaps after a sample count."""
    at, length = tokens.first, tokens.end - tokens.first
    count = tokens.count(at, "the number of observed variables") if length else 0
    if count == 1 and length % 2 == 0:
        at, length = at + 1, length - 1
        count = tokens.count(at, "the number of observed variables")
    if length and length != 1 + 2 * count:
        raise tokens.error(
            at,
            f"{count:,} observation(s) need {2 * count:,} numbers, but {length - 1:,} follow "
            "(several samples in one file are not supported)",
        )
    sizes = problem.variables.sizes
    where = at + 1 + 2 * np.arange(count)
    variables = tokens.integers(where, "a variable", 0, len(sizes) - 1)
    values = tokens.integers(where + 1, "a value", 0, sizes[variables] - 1)

    small = sizes[variables] <= _MOST_OBSERVED_VALUES
    starts = starts_of(sizes[variables[small]])
    cells = Numbers(np.zeros(starts[-1]), np.ones(starts[-1], np.bool_))
    cells.forbidden[starts[:-1] + values[small]] = False
    scopes = Ragged.of(variables[small, None])
    problem.add_terms(Tables(scopes, np.arange(scopes.rows), starts, cells))
    only = Numbers(np.zeros(2), np.array([False, True]))
    for variable, value in np.column_stack([variables, values])[~small].astype(np.int32):
        problem.add_terms(SparseTable(np.array([variable]), np.array([[value]]), only))
    problem.notes.append(
        f"Evidence from {tokens.path} was applied: {count:,} observed variable(s)."
    )


def write(export: Export) -> Iterator[str]:
    """Hard constraints, evidence among them, become zeros."""
    export.require_sense("max")
    export.require_no_bound()
    export.rename(range(len(export.sizes)))
    factors, unit = export.factors, 10**export.decimals
    largest = max((abs(cost) for _, table in factors for cost in table.span), default=0) / unit
    if largest > _LARGEST_EXPONENT:
        raise UnfitError(f"it holds 10 to the power of each value, and 10^{largest:g} is no float")
    if sum(table.size for _, table in factors) > _MOST_ENTRIES:
        raise UnfitError(f"its full tables would have more than {_MOST_ENTRIES:,} entries")

    @cache
    def entry(cost: Cost) -> str:
        if cost is None:
            return "0"
        value = cost / unit
        short = f"{10**value:.14g}"
        text = short if math.log10(float(short)) == value else repr(10**value)
        if abs(math.log10(float(text)) - value) > 1e-12 * largest:
            raise UnfitError(f"it holds 10 to the power of each value, which would blur {value:g}")
        return text

    yield from ("MARKOV", str(len(export.sizes)), spaced(*export.sizes), str(len(factors)))
    yield from (spaced(len(scope), *scope) for scope, _ in factors)
    for _, table in factors:
        yield f"\n{table.size}\n{' '.join(map(entry, table.cells()))}"
