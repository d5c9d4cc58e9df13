"""qbsolv files: `p qubo topology variables diagonals couplers`, then `i j weight` from 0."""

from dataclasses import replace

from grayfactor.formats import pairs
from grayfactor.formats.export import Export
from grayfactor.formats.tokens import Tokens
from grayfactor.problem.builder import Problem
from grayfactor.problem.quadratic import qubo_terms

SYNTAX = replace(pairs.SYNTAX, keywords=("p",))


def read(tokens: Tokens) -> Problem:
    at = tokens.first
    if not (tokens.spell(at, "p") and tokens.spell(at + 1, "qubo")):
        raise tokens.unexpected(at, "the header 'p qubo 0 VARIABLES DIAGONALS COUPLERS'")
    fields = "variables", "diagonal entries", "couplers"
    count, diagonals, couplers = pairs.header(
        tokens, at + 3, *(f"the number of {f}" for f in fields)
    )
    problem = pairs.numbered(tokens, at, "min", count, base=0)
    lines = pairs.rows(tokens, at + 6, tokens.end, diagonals + couplers)
    entries, weights = pairs.entries(tokens, lines, problem, base=0)
    if (found := (entries[:, 0] == entries[:, 1]).sum()) != diagonals:
        raise tokens.error(
            at, f"the header promises {diagonals:,} diagonal entries, but there are {found:,}"
        )
    problem.add_terms(*qubo_terms(entries, weights))
    return problem


def write(export: Export) -> list[str]:
    form = pairs.Quadratic(export, "min")
    form.require_zero(form.constant)
    export.rename(range(form.count))
    lines = form.lines(0, [4 * weight for weight in form.linear], quarters=4)
    return [f"p qubo 0 {form.count} {len(lines) - len(form.couplers)} {len(form.couplers)}", *lines]
