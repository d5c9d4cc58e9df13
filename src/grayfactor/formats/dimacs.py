"""Clauses: DIMACS cnf, and wcnf of both generations. The header, if any, says which it is."""

from bisect import bisect_right
from functools import cache

import numpy as np

from grayfactor.errors import LimitError
from grayfactor.formats import pairs
from grayfactor.formats.export import Cost, Export, Table, UnfitError
from grayfactor.formats.scanning import INTEGER
from grayfactor.formats.tokens import Syntax, Tokens
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import LARGEST_INTEGER, Numbers, exact_sum
from grayfactor.problem.ragged import Ragged, starts_of
from grayfactor.problem.terms import Cubes
from grayfactor.problem.variables import MOST_VARIABLES

SYNTAX = Syntax(comments=b"cC", keywords=("p", "h"))

_MOST_COPIES = 100


def read_cnf(tokens: Tokens) -> Problem:
    if not tokens.spell(tokens.first, "p"):
        raise tokens.unexpected(tokens.first, "the header 'p cnf VARIABLES CLAUSES'")
    return read_wcnf(tokens)


def read_wcnf(tokens: Tokens) -> Problem:
    at = tokens.first
    # SATLIB's files end in a line `%` and a line `0`, which is no empty clause.
    for percent in np.flatnonzero(tokens.spell(slice(at, tokens.end), "%"))[:1]:
        tokens.stop_at(at + int(percent))
    if not tokens.spell(at, "p"):
        return _read_clauses(tokens, at, weighted=True)
    if not tokens.spell(at + 1, "cnf", "wcnf"):
        raise tokens.unexpected(at + 1, "'cnf' or 'wcnf'")
    weighted = bool(tokens.spell(at + 1, "wcnf"))
    fields = ["the number of variables", "the number of clauses"]
    if weighted and not tokens.leads[at + 4]:
        fields.append("the weight of hard clauses")
    counts = pairs.header(tokens, at + 2, *fields)
    tokens.check_variable_count(at, counts[0])
    return _read_clauses(tokens, at + 2 + len(fields), weighted, *counts)


def _read_clauses(
    tokens: Tokens,
    at: int,
    weighted: bool,
    count: int | None = None,
    promised: int | None = None,
    top: int | None = None,
) -> Problem:
    ends = _clause_ends(tokens, at, weighted)
    heads = np.append(at, ends + 1)
    heads, rest = heads[:-1], int(heads[-1])
    is_literal = np.ones(tokens.end, np.bool_)
    is_literal[:at] = is_literal[ends] = False
    if weighted:
        is_literal[heads] = is_literal[rest : rest + 1] = False
    where = np.flatnonzero(is_literal)
    most = MOST_VARIABLES if count is None else count
    literals = tokens.integers(where, "a literal", -most, most).astype(np.int32)
    weights = _weights(tokens, heads, top) if weighted else Numbers.allowed(np.ones_like(heads))
    if rest < tokens.end:
        raise tokens.unexpected(tokens.end, "the 0 that closes the last clause")
    if promised is not None and promised != len(heads):
        raise tokens.error(
            heads[promised] if promised < len(heads) else tokens.end,
            f"the header promises {promised:,} clauses, but there are {len(heads):,}",
        )
    if count is None:
        count = int(np.abs(literals).max(initial=0))
        at = where[np.abs(literals).argmax()] if count else at
    problem = pairs.numbered(tokens, at, "min", count)
    problem.add_terms(
        Cubes.of_clauses(Ragged(starts_of(ends - heads - weighted), literals), weights)
    )
    return problem


def _clause_ends(tokens: Tokens, at: int, weighted: bool) -> np.ndarray:
    body = slice(at, tokens.end)
    zeros = at + np.flatnonzero((tokens.values[body] == 0) & (tokens.kinds[body] == INTEGER))
    if not weighted:
        return zeros
    # A weight can be 0 too: in a run of zeros, ends and weights take turns.
    zeros = np.append(at - 1, zeros)
    run_starts = np.maximum.accumulate(np.where(np.diff(zeros, prepend=-9) > 1, zeros, -1))
    return zeros[(zeros - run_starts) % 2 == 0][1:]


def _weights(tokens: Tokens, heads: np.ndarray, top: int | None) -> Numbers:
    weights = Numbers(np.zeros(len(heads), np.int64), tokens.spell(heads, "h"))
    given = ~weights.forbidden
    read = tokens.capped(heads[given], "'h' or a whole weight of 0 or more", top)
    weights.values[given], weights.forbidden[given] = read.values, read.forbidden
    if exact_sum(weights.values) > LARGEST_INTEGER:
        past = bisect_right(
            range(len(heads)), LARGEST_INTEGER, key=lambda k: exact_sum(weights.values[: k + 1])
        )
        cause = "here the total of the soft weights passes the limit of 2^63 - 1"
        raise tokens.error(heads[past], cause, LimitError)
    return weights


def write_wcnf(export: Export) -> list[str]:
    """With a header, because the newer form cannot declare a variable that no clause has."""
    clauses = _clauses(export)
    top = 1 + sum(weight or 0 for weight, _ in clauses)
    if top > LARGEST_INTEGER + 1:
        raise UnfitError("the total of its soft weights is at most 2^63 - 1")
    lines = (f"{weight or top} {literals}" for weight, literals in clauses)
    return [f"p wcnf {len(export.sizes)} {len(clauses)} {top}", *lines]


def write_cnf(export: Export) -> list[str]:
    """A small weight becomes as many copies of the clause."""
    clauses = _clauses(export)
    if any(weight is None for weight, _ in clauses):
        raise UnfitError("it has no hard clauses, and the problem has hard constraints")
    if any((weight or 0) > _MOST_COPIES for weight, _ in clauses):
        raise UnfitError(f"it has no weights, and a clause would need over {_MOST_COPIES} copies")
    lines = [literals for weight, literals in clauses for _ in range(weight or 0)]
    return [f"p cnf {len(export.sizes)} {len(lines)}", *lines]


def _clauses(export: Export) -> list[tuple[Cost, str]]:
    """A clause against each part of a table that costs more than the table's least."""
    export.require_sense("min")
    export.require_bits()
    export.require_integers()
    export.require_no_bound()
    constant = export.require_no_negative_constant()
    export.rename(range(1, len(export.sizes) + 1))
    clauses: list[tuple[Cost, str]] = [(constant, "0")] if constant else []

    @cache
    def against(table: Table) -> list[tuple[Cost, str]]:
        """The weights, and the clauses with a blank for each variable."""
        least = table.span[0]
        return [
            (None if cost is None else cost - least, "".join("-" * v + "{} " for v in values) + "0")
            for values, cost in table.pieces(besides=least)
        ]

    for scope, table in export.factors:
        names = [i + 1 for i in scope]
        clauses += [(weight, clause.format(*names)) for weight, clause in against(table)]
    return clauses
