"""G-set and rudy graphs: `nodes edges`, then `u v weight` with nodes from 1."""

from grayfactor.formats import pairs
from grayfactor.formats.export import Export, UnfitError
from grayfactor.formats.tokens import Tokens
from grayfactor.problem.builder import Problem
from grayfactor.problem.quadratic import cut_terms

SYNTAX = pairs.SYNTAX


def read(tokens: Tokens) -> Problem:
    at = tokens.first
    count, promised = pairs.header(tokens, at, "the number of nodes", "the number of edges")
    problem = pairs.numbered(tokens, at, "max", count)
    edges, weights = pairs.entries(
        tokens, pairs.rows(tokens, at + 2, tokens.end, promised), problem
    )
    if loops := (edges[:, 0] == edges[:, 1]).sum():
        problem.notes.append(f"{loops:,} edge(s) join a node to itself, and are never cut.")
    problem.add_terms(*cut_terms(edges, weights))
    return problem


def write(export: Export) -> list[str]:
    """An edge of weight w adds `w (x + y - 2 x y)`."""
    form = pairs.Quadratic(export, "max")
    form.require_zero(form.constant)
    if any(2 * own + shared for own, shared in zip(form.linear, form.coupler_sums(), strict=True)):
        raise UnfitError(
            "a cut stays the same when all bits flip, and this problem's value does not"
        )
    export.rename(range(1, form.count + 1))
    lines = form.lines(1, [], quarters=-2)
    return [f"{form.count} {len(lines)}", *lines]
