"""What users ask of many variables at once, as terms: sums, all-different, and rules on values."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from grayfactor.errors import InputError, LimitError
from grayfactor.problem.numbers import Numbers, Sense, Value, sign_of
from grayfactor.problem.ragged import Ragged, runs, starts_of
from grayfactor.problem.terms import UNBOUNDED, LinearConstraints, Products, Tables
from grayfactor.problem.variables import Variables

Literal = tuple[int, int, Fraction | int]  # a variable, its value, and what that adds


def weighted_literals(variables: Variables, coefficients: Mapping[Hashable, Any]) -> list[Literal]:
    """A variable adds its coefficient times its label, or what a mapping gives for its label."""
    if not isinstance(coefficients, Mapping):
        raise InputError(f"expected a mapping from names to numbers, not {coefficients!r}")
    literals: list[Literal] = []
    for name, coefficient in coefficients.items():
        i = variables.position(name)
        if not isinstance(coefficient, Mapping):
            factor = as_printed(coefficient)
            amounts = enumerate(factor * as_printed(label) for label in variables.labels[i])
            literals += [(i, value, amount) for value, amount in amounts if amount]
        else:
            listed = ((label, amount) for label, amount in coefficient.items() if amount)
            literals += [(i, variables.value_index(i, v), as_printed(a)) for v, a in listed]
    return literals


def linear_row(
    literals: Sequence[Literal], lower: Value | None, upper: Value | None
) -> LinearConstraints:
    scale = math.lcm(*(amount.denominator for *_, amount in literals))
    amounts = [int(amount * scale) for *_, amount in literals]
    is_rounded = sum(map(abs, amounts)) >= UNBOUNDED
    if is_rounded:
        scale, amounts = _rounded([amount for *_, amount in literals])

    def side(bound: Value, inward: Callable[[Fraction], int]) -> np.ndarray:
        whole = round if is_rounded else inward  # a bound that equals a weight goes on doing so
        scaled = bound if bound in (math.inf, -math.inf) else whole(as_printed(bound) * scale)
        return np.array([max(-UNBOUNDED, min(UNBOUNDED, scaled))], np.int64)

    where = np.array([literal[:2] for literal in literals], np.int32).reshape(-1, 2)
    return LinearConstraints(
        np.array([0, len(literals)]),
        Products(Ragged.of(where[:, :1]), where[:, 1]),
        np.array(amounts, np.int64),
        side(-math.inf if lower is None else lower, math.ceil),
        side(math.inf if upper is None else upper, math.floor),
    )


def _rounded(amounts: Sequence[Fraction | int]) -> tuple[int, list[int]]:
    """The finest power of ten that fits, which is finer than a sum of floats could tell."""
    total = sum(max(amount, -amount) for amount in amounts)
    scale = 10 ** (len(str(UNBOUNDED // 2 // total)) - 1)
    whole = [round(amount * scale) for amount in amounts]
    is_blurred = (w != a * scale and abs(w) < 10**8 for w, a in zip(whole, amounts, strict=True))
    if sum(map(abs, whole)) >= UNBOUNDED or any(is_blurred):
        raise LimitError("a constraint's coefficients need more than 61 bits: round them")
    return scale, whole


def counted_literals(variables: Variables, scope: Sequence[int], label: Any) -> list[Literal]:
    """The label in each variable that has it."""
    having = [i for i in scope if label in variables.labels[i]]
    if scope and not having:
        raise InputError(f"none of the variables has the value {label!r}: name one with value=")
    return [(i, variables.value_index(i, label), 1) for i in having]


def all_different(
    scope: Sequence[int], labels: Sequence[Sequence[Any]], exempt: Iterable[Any] = ()
) -> LinearConstraints:
    """A row for each label: at most one variable takes it, and in a permutation exactly one."""
    codes: dict[Any, int] = dict.fromkeys(exempt, -1)
    spared, coded = len(codes), {}
    for domain in labels:
        if id(domain) not in coded:
            numbers = [codes.setdefault(label, len(codes) - spared) for label in domain]
            coded[id(domain)] = np.array(numbers)
    row = np.concatenate([np.zeros(0, np.int64), *(coded[id(domain)] for domain in labels)])
    sizes, count = np.array([len(domain) for domain in labels], np.int64), len(codes) - spared
    grouped = Ragged.grouping(row + 1, count + 1).take(np.arange(1, count + 1))
    owners = np.repeat(np.array(scope, np.int32), sizes)[grouped.items]
    values = runs(np.zeros_like(sizes), sizes)[grouped.items].astype(np.int32)
    is_onto = count <= len(scope) and (row >= 0).all()
    rows = LinearConstraints(
        grouped.starts,
        Products(Ragged.of(owners[:, None]), values),
        np.ones(len(owners), np.int64),
        np.full(count, 1 if is_onto else -UNBOUNDED),
        np.ones(count, np.int64),
    )
    return rows if is_onto else rows.take(np.flatnonzero(grouped.lengths > 1))


def value_rules(
    variables: Variables, listed: Mapping[Hashable, Iterable[Any]], are_allowed: bool
) -> Tables:
    """For each variable, a table that allows only the labels listed, or only the others."""
    scope = np.array(variables.scope(listed), np.int64)
    starts = starts_of(variables.sizes[scope])
    forbidden = np.full(starts[-1], are_allowed)
    for i, first, labels in zip(scope.tolist(), starts, listed.values(), strict=False):
        for label in labels:
            forbidden[first + variables.value_index(i, label)] = not are_allowed
    cells = Numbers(np.zeros(len(forbidden), np.int64), forbidden)
    return Tables(Ragged.of(scope[:, None]), np.arange(len(scope)), starts, cells)


def move_costs(variables: Variables, start: Any, cost: Any, sense: Sense) -> Tables:
    """For each variable that `start` gives a value, a table that charges for any other."""
    start = getattr(start, "assignment", start)
    if start is None:
        raise InputError("the result holds no solution to measure moves from")
    if not isinstance(start, Mapping):
        start = variables.assignment(variables.point(start))
    if isinstance(cost, Mapping):
        variables.scope(cost)
        start = {name: label for name, label in start.items() if name in cost}
        cost = [cost[name] for name in start]
    elif np.ndim(cost):
        raise InputError("the cost of a move is one number, or a mapping from name to number")
    prices = Numbers.of(cost, "min")
    if (prices.values < 0).any():
        raise InputError("the cost of a move cannot be negative")
    rules = value_rules(variables, {name: [label] for name, label in start.items()}, True)
    moves = rules.cells.forbidden
    prices = prices[np.repeat(rules.table % max(1, len(prices)), np.diff(rules.starts))]
    values = sign_of(sense) * prices.values * moves
    cells = Numbers(values, prices.forbidden & moves, prices.decimals)
    return Tables(rules.scopes, rules.table, rules.starts, cells)


def as_printed(number: Any) -> Fraction:
    if type(number) is int:
        return Fraction(number)
    try:
        return Fraction(str(int(number) if isinstance(number, bool | np.bool_) else number))
    except ValueError:
        raise InputError(f"a linear constraint needs finite numbers, not {number!r}") from None
