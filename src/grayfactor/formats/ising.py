"""Spin glasses: `i j coupling` and `i i field` with spins from 1, and no header."""

import numpy as np

from grayfactor.formats import pairs
from grayfactor.formats.tokens import Tokens
from grayfactor.problem.builder import Problem
from grayfactor.problem.quadratic import ising_terms
from grayfactor.problem.variables import MOST_VARIABLES

SYNTAX = pairs.SYNTAX


def read(tokens: Tokens) -> Problem:
    lines = pairs.rows(tokens, tokens.first, tokens.end)
    if not len(lines):
        raise tokens.unexpected(tokens.end, "a line 'i j value'")
    ends = np.column_stack([lines, lines + 1]).ravel()
    spins = tokens.integers(ends, "an index", 1, MOST_VARIABLES)
    problem = pairs.numbered(tokens, ends[spins.argmax()], "min", int(spins.max()), domain=(-1, 1))
    problem.add_terms(*ising_terms(*pairs.entries(tokens, lines, problem)))
    return problem
