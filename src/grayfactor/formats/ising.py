"""Spin glasses: `i j coupling` and `i i field` with spins from 1, and no header."""

import numpy as np

from grayfactor.formats import pairs
from grayfactor.formats.export import Export, UnfitError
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


def write(export: Export) -> list[str]:
    """A bit is `(1 + spin) / 2`."""
    form = pairs.Quadratic(export, "min")
    form.require_zero(4 * form.constant + 2 * sum(form.linear) + sum(form.couplers.values()))
    if not form.count:
        raise UnfitError("it needs at least one spin")
    export.rename(range(1, form.count + 1), [(-1, 1)] * form.count)
    fields = [
        2 * own + shared for own, shared in zip(form.linear, form.coupler_sums(), strict=True)
    ]
    # With no header, only a line that names the last spin says how many there are.
    last = [] if fields[-1] else [f"{form.count} {form.count} 0"]
    return form.lines(1, fields, quarters=1) + last
