"""Pseudo-Boolean problems: an objective and constraints, each a sum of products of literals."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from grayfactor.errors import LimitError
from grayfactor.formats.export import Cube, Export, Row, UnfitError, spaced
from grayfactor.formats.scanning import MARK, WORD, spelling
from grayfactor.formats.tokens import Syntax, Tokens, summable
from grayfactor.jit import kernel
from grayfactor.problem.builder import Problem
from grayfactor.problem.numbers import Numbers, Sense
from grayfactor.problem.ragged import Ragged, row_sums
from grayfactor.problem.terms import UNBOUNDED, Cubes, LinearConstraints, Products

SYNTAX = Syntax(comments=b"*%", blanks=b"*", marks=b";:<>=~+-", keywords=("min", "max"))

_MINIMISE, _MAXIMISE = ("min", "minimize", "minimise"), ("max", "maximize", "maximise")
_PLUS, _MINUS, _NOT = map(spelling, "+-~")
_BAD_NAME = re.compile(r"(?<![^ ])(?:[\d.]|(?:nan|inf|infinity) )|[−≤≥!\s](?<! )", re.I)  # noqa: RUF001


class _Sums(NamedTuple):
    """The terms of several sums. All but `starts` and `products` are token indices."""

    starts: np.ndarray  # of each sum among the terms
    products: Ragged  # of the names in each term
    heads: np.ndarray
    coefficients: np.ndarray  # -1 where there is none, which stands for 1


def read(tokens: Tokens) -> Problem:
    if not tokens.end and _announced(tokens, b"variable") is None:
        raise tokens.unexpected(tokens.end, "an objective or a constraint")
    body = slice(tokens.first, tokens.end)
    ends = tokens.first + np.flatnonzero(tokens.spell(body, ";"))
    firsts = np.append(tokens.first, ends + 1)
    if firsts[-1] < tokens.end:
        raise tokens.unexpected(tokens.end, "the ';' that closes the last statement")
    firsts, ends = firsts[:-1][firsts[:-1] < ends], ends[firsts[:-1] < ends]
    is_goal = tokens.spell(firsts + 1, ":")
    starts_as_goal = tokens.spell(firsts, *_MINIMISE, *_MAXIMISE) & ~is_goal
    tokens.refuse(
        starts_as_goal,
        firsts,
        lambda _: "an objective starts 'min:' or 'max:'; is the ':' missing?",
    )
    problem = Problem(_sense(tokens, firsts[is_goal]))
    if not is_goal.any():
        problem.notes.append("The file has no objective, so any feasible point is optimal.")
    goal = _sums(tokens, firsts[is_goal] + 2, ends[is_goal])
    sides = ends[~is_goal] - 1
    relations, has_lower, has_upper, strict = _relations(tokens, sides)
    rows = _sums(tokens, firsts[~is_goal], relations)
    _check_constraint_count(tokens, len(sides), problem)

    variables = _add_variables(tokens, problem, np.append(goal.products.items, rows.products.items))
    _check_titles(tokens, problem)
    in_goal, in_rows = np.split(variables, [len(goal.products.items)])
    weights = _signed(tokens, goal.heads, goal.coefficients)
    problem.add_terms(Cubes(_products(tokens, goal, in_goal), summable(weights, weights.values)))

    coefficients, limits = _whole_rows(tokens, rows, sides)
    lower = np.where(has_lower, limits + strict, -UNBOUNDED).clip(-UNBOUNDED, UNBOUNDED)
    upper = np.where(has_upper, limits - strict, UNBOUNDED).clip(-UNBOUNDED, UNBOUNDED)
    products = _products(tokens, rows, in_rows)
    problem.add_terms(LinearConstraints(rows.starts, products, coefficients, lower, upper))
    return problem


def _sense(tokens: Tokens, goals: np.ndarray) -> Sense:
    tokens.refuse(
        tokens.spell(goals, "soft"), goals, lambda _: "soft constraints (WBO) are not supported"
    )
    maximises = tokens.spell(goals, *_MAXIMISE)
    minimises = tokens.spell(goals, *_MINIMISE)
    tokens.expect(maximises | minimises, goals, "'min:' or 'max:'")
    if len(goals) > 1:
        raise tokens.error(goals[1], "a second objective; give each a file of its own")
    return "max" if maximises.any() else "min"


def _check_titles(tokens: Tokens, problem: Problem) -> None:
    """A line of names alone may be the start of a product, which must not vanish as a title."""
    for at in np.flatnonzero(tokens.leads[: tokens.first]).tolist():
        if re.fullmatch(r"x\d+", word := tokens.text(at), re.I) or word in problem.variables.names:
            advice = "start it with '*' if it is a title, or else give it a coefficient"
            raise tokens.error(at, f"the line starts with the variable '{word}': {advice}")


def _relations(tokens: Tokens, sides: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where each relation starts, whether it limits from below, from above, and strictly."""
    wanted = "a constraint that ends in >=, <= or =, a number and ';'"
    tokens.expect(tokens.kinds[sides] < WORD, sides, wanted)
    last = sides - 1 - tokens.spell(sides - 1, "+", "-")
    tokens.expect(tokens.spell(last, "<", ">", "="), sides, wanted)
    has_equals = tokens.spell(last, "=")
    first = last - (has_equals & tokens.spell(last - 1, "<", ">", "="))
    return first, ~tokens.spell(first, "<"), ~tokens.spell(first, ">"), ~has_equals


def _sums(tokens: Tokens, firsts: np.ndarray, ends: np.ndarray) -> _Sums:
    """Parse terms `sign? number? (~? name)*` between these tokens."""
    room = int(np.maximum(ends - firsts, 0).sum()) + 1  # what stays untouched takes no memory
    starts, products = np.empty(len(firsts) + 1, np.int64), np.empty(room, np.int64)
    names, heads, coefficients = (np.empty(room, np.int32) for _ in range(3))
    sums = _Sums(starts, Ragged(products, names), heads, coefficients)
    at, wants_name = _parse(tokens.kinds, tokens.values, firsts, ends, sums)
    if at >= 0:
        raise tokens.unexpected(at, "a variable" if wants_name else "a term (is a ';' missing?)")
    terms = starts[-1]
    factors = Ragged(products[: terms + 1], names[: products[terms]])
    return _Sums(starts, factors, heads[:terms], coefficients[:terms])


@kernel
def _parse(
    kinds: np.ndarray, values: np.ndarray, firsts: np.ndarray, ends: np.ndarray, sums: _Sums
) -> tuple[int, bool]:
    """Fill in `sums`. Return the token at fault or -1, and whether a name should be there."""
    term = name = 0
    for row in range(len(firsts)):
        sums.starts[row] = term
        at, end = firsts[row], ends[row]
        while at < end:
            head, sums.heads[term], sums.coefficients[term] = at, at, -1
            sums.products.starts[term] = name
            if kinds[at] == MARK and values[at] in (_PLUS, _MINUS):
                at += 1
            after_sign = at
            if at < end and kinds[at] < WORD:
                sums.coefficients[term] = at
                at += 1
                if at < end and kinds[at] < WORD:
                    return at, True
            while at < end and (kinds[at] == WORD or (kinds[at] == MARK and values[at] == _NOT)):
                at += kinds[at] == MARK
                if at == end or kinds[at] != WORD:
                    return at, True
                sums.products.items[name] = at
                name, at = name + 1, at + 1
            if at == after_sign:
                return at, at > head
            term += 1
    sums.starts[-1], sums.products.starts[term] = term, name
    return -1, False


def _signed(tokens: Tokens, signs: np.ndarray, where: np.ndarray) -> Numbers:
    """The numbers at these tokens, or 1 for none, negated where the sign is a minus."""
    is_given = where >= 0
    given = tokens.numbers(where[is_given], "a coefficient")
    values = np.full(len(where), 10**given.decimals, given.values.dtype)
    values[is_given] = given.values
    values *= 1 - 2 * tokens.spell(signs, "-").astype(np.int8)
    return Numbers.allowed(values, given.decimals)


def _products(tokens: Tokens, sums: _Sums, variables: np.ndarray) -> Products:
    negated = tokens.spell(sums.products.items - 1, "~")
    return Products(Ragged(sums.products.starts, variables), (~negated).astype(np.int32))


def _whole_rows(tokens: Tokens, rows: _Sums, sides: np.ndarray) -> list[np.ndarray]:
    """The coefficients and the right sides, as integers in one unit."""
    where = np.append(rows.coefficients, sides)
    numbers = _signed(tokens, np.append(rows.heads, sides - 1), where)
    cause = "the constraint's numbers add up past the limit of 2^61 units of the last decimal"
    if not numbers.is_exact:
        given = where[where >= 0]
        raise tokens.error(given[np.abs(numbers.values[where >= 0]).argmax()], cause, LimitError)
    coefficients, limits = np.split(numbers.values, [len(rows.heads)])
    sizes = np.abs(coefficients)
    if int(sizes.max(initial=0)) * len(sizes) >= UNBOUNDED:
        # Summed in two halves, which cannot overflow.
        high, low = row_sums(rows.starts, sizes >> 32), row_sums(rows.starts, sizes & 0xFFFFFFFF)
        tokens.refuse(high + (low >> 32) >= UNBOUNDED >> 32, sides, lambda _: cause, LimitError)
    return [coefficients, limits.clip(-UNBOUNDED, UNBOUNDED)]


def _announced(tokens: Tokens, key: bytes) -> int | None:
    """A count from the comments above the first statement."""
    end = tokens.starts[tokens.first] if tokens.first < tokens.end else len(tokens.data)
    found = re.search(rb"#%s=\s*(\d{1,30})" % key, tokens.data[:end], re.I)
    return int(found[1]) if found else None


def _check_constraint_count(tokens: Tokens, found: int, problem: Problem) -> None:
    promised = _announced(tokens, b"constraint")
    if promised is not None and promised != found:
        cause = f"header promises {promised:,} constraint(s), but there are {found:,}"
        if found < promised:
            raise tokens.error(tokens.end, f"the {cause}")
        problem.notes.append(f"The {cause}; all were read.")


def _add_variables(tokens: Tokens, problem: Problem, where: np.ndarray) -> np.ndarray:
    """Add the variables that these tokens name, and return the position of each token's."""
    firsts = tokens.firsts(where)
    distinct = np.flatnonzero(firsts == np.arange(len(where)))
    names = tokens.texts(where[distinct])
    joined = " ".join([*names, ""])
    positions = np.empty(len(where), np.int32)
    letter = "X" if joined.startswith("X") else "x"
    if re.fullmatch(rf"(?:{letter}(?:0|[1-9][0-9]{{0,17}}) )*+", joined):
        numbers = np.array(joined.replace(letter, "").split(), np.int64)
        base, last = int(numbers.min(initial=1)), int(numbers.max(initial=0))
        if len(numbers):
            tokens.check_variable_count(where[distinct[numbers.argmax()]], last)
        count = max(last + 1 - base, _announced(tokens, b"variable") or 0)
        try:
            tokens.check_variable_count(tokens.first, count)
        except LimitError as error:
            raise LimitError(f"{error}, as the comment above announces") from None
        names = [f"{letter}{number}" for number in range(base, base + count)]
        positions[distinct] = numbers - base
    else:
        if bad := _BAD_NAME.search(joined):
            at = where[distinct[joined.count(" ", 0, bad.start())]]
            raise tokens.unexpected(at, "a finite number or the name of a variable")
        positions[distinct] = np.arange(len(distinct))
    with tokens.blaming(tokens.first):
        problem.add_variables(names)
    return positions[firsts]


def write(export: Export) -> list[str]:
    """In the strict form wherever the problem allows it."""
    export.require_bits()
    count = len(export.sizes)
    export.rename([f"x{i + 1}" for i in range(count)])
    goal, rows = [], list(export.rows)
    for scope, table in export.unconstrained:
        for values, cost in table.pieces(besides=0):
            cube = tuple(zip(scope, values, strict=False))
            if cost is None:
                rows.append(Row([(1, ((i, 1 - value),)) for i, value in cube], 1, UNBOUNDED))
            else:
                goal.append((cost, cube))
    if (bound := export.binding_bound) is not None:
        if sum(abs(cost) for cost, _ in goal) * 2 >= UNBOUNDED:
            raise UnfitError("the bound on the total would be a constraint of more than 61 bits")
        below = export.sense == "min"
        rows.append(Row(goal, *((-UNBOUNDED, bound - 1) if below else (bound + 1, UNBOUNDED))))
    if export.sense == "max" or export.decimals:
        export.notes.append("The file has 'max:' or decimals, which strict OPB readers refuse.")

    def total(
        terms: list[tuple[int, Cube]], sign: int = 1, text: Callable[[int], str] = str
    ) -> str:
        words = []
        for weight, cube in terms or [(0, ())]:
            # The strict form has no constants, but x + ~x is 1.
            for product in [cube] if cube or not count else [((0, 1),), ((0, 0),)]:
                literals = (f"{'' if value else '~'}x{i + 1}" for i, value in product)
                words.append(spaced("+" * (sign * weight >= 0) + text(sign * weight), *literals))
        return " ".join(words)

    lines = []
    for terms, lower, upper in rows:
        if lower > -UNBOUNDED:
            lines.append(f"{total(terms)} {'=' if lower == upper else '>='} {lower} ;")
        if upper < UNBOUNDED and (lower != upper or lower == -UNBOUNDED):
            lines.append(f"{total(terms, -1)} >= {-upper} ;")
    objective = f"{export.sense}: {total(goal, text=export.text)} ;"
    return [f"* #variable= {count} #constraint= {len(lines)}", objective, *lines]
