"""Users' tables, clauses and weights, checked and turned into terms."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from grayfactor.errors import InputError
from grayfactor.problem.numbers import Numbers, Sense, Value, sign_of
from grayfactor.problem.ragged import Ragged, starts_of
from grayfactor.problem.terms import Cubes, SparseTable
from grayfactor.problem.variables import Variables, whole_numbers


def sparse_table(
    variables: Variables, scope: list[int], listed: Mapping[Any, Any], default: Value, sense: Sense
) -> SparseTable:
    tuples = np.zeros((len(listed), len(scope)), np.int32)
    for row, key in zip(tuples, listed, strict=True):
        bare = len(scope) == 1 and key in variables.labels[scope[0]]
        labels = (key,) if bare else key
        if not isinstance(labels, tuple) or len(labels) != len(scope):
            raise InputError(f"expected a tuple of {len(scope)} labels, not {key!r}")
        row[:] = list(map(variables.value_index, scope, labels))
    if len(np.unique(tuples, axis=0)) < len(tuples):
        raise InputError("the table lists a tuple twice")
    cells = Numbers.of([*listed.values(), default], sense)
    return SparseTable(np.array(scope, np.int32), tuples, cells)


def clause_cubes(
    variables: Variables, clauses: Sequence[Sequence[int]], weights: Any, sense: Sense
) -> Cubes:
    if isinstance(clauses, np.ndarray):
        lengths, flat = np.full(len(clauses), clauses.shape[-1]), clauses.ravel()
    else:
        lengths = np.fromiter(map(len, clauses), np.int64)
        flat = np.array(list(chain.from_iterable(clauses)))
    literals = whole_numbers(flat, "literals")
    for literal in literals[(literals == 0) | (np.abs(literals) > len(variables))][:1]:
        raise InputError(f"literal {literal} is not one of ±1 to ±{len(variables)}")
    if (variables.sizes[np.abs(literals) - 1] != 2).any():
        raise InputError("a clause needs variables with two values")
    costs = Numbers.of(math.inf if weights is None else weights, "min")
    costs = one_each(costs, len(lengths), "clause")
    values = Numbers(sign_of(sense) * costs.values, costs.forbidden, costs.decimals)
    return Cubes.of_clauses(Ragged(starts_of(lengths), literals.astype(np.int32)), values)


def as_array(table: Any) -> np.ndarray:
    try:
        return np.asarray(table)
    except ValueError:
        raise InputError("the rows of the table differ in length") from None


def finite(given: Any) -> Numbers:
    numbers = Numbers.of(given, "min")
    if numbers.forbidden.any():
        raise InputError("a weight is infinite")
    return numbers


def one_each(numbers: Numbers, count: int, what: str) -> Numbers:
    if len(numbers) not in (1, count):
        raise InputError(f"expected one weight, or {count}, one for each {what}")
    return numbers[np.arange(count) % max(len(numbers), 1)]
