"""G-set and rudy graphs: `nodes edges`, then `u v weight` with nodes from 1."""

from grayfactor.formats import pairs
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
