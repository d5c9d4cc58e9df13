"""Biq Mac matrices: `n entries` and one triangle as `i j weight`, or `n` and all n rows."""

import numpy as np

from grayfactor.formats import pairs
from grayfactor.formats.export import Export
from grayfactor.formats.tokens import Tokens, summable
from grayfactor.problem.builder import Problem
from grayfactor.problem.quadratic import qubo_terms

SYNTAX = pairs.SYNTAX


def read(tokens: Tokens) -> Problem:
    if tokens.leads[tokens.first + 1]:
        return _read_dense(tokens)
    return pairs.symmetric_matrix(tokens, tokens.first, tokens.end, "min")


def _read_dense(tokens: Tokens) -> Problem:
    count = tokens.count(tokens.first, "the number of variables")
    cells = tokens.run(tokens.first + 1, count * count, "entries of a dense matrix")
    tokens.expect_end(cells.stop, f"a dense matrix of order {count}")
    problem = pairs.numbered(tokens, tokens.first, "min", count)
    weights = tokens.numbers(np.arange(cells.start, cells.stop), "a finite number")
    weights = summable(weights, weights.values)
    matrix = weights.values.reshape(count, count)
    if (matrix != matrix.T).any():
        problem.notes.append("The dense matrix is not symmetric; each entry counts once.")
    problem.add_terms(*qubo_terms(np.argwhere(matrix), weights[weights.values != 0]))
    return problem


def write(export: Export) -> list[str]:
    return pairs.symmetric_lines(export, "min")
