"""Writing cfn, with the names changed where its rules require."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from grayfactor.formats import global_functions
from grayfactor.formats.export import Cost, Export, Table, decimal_text
from grayfactor.problem.numbers import sign_of

_NOT_IN_A_NAME = re.compile(r'[\s\x00-\x20/#{}\[\]:,"\\\ud800-\udfff]')
_LONGEST_NAME = 1000
_MOST_PORTABLE_DECIMALS = 12
_WIDEST_SHARED = 3  # variables; toulbar2 refuses to share a wider table
_SMALL_TABLE = 256  # cells; up to here a table is written in full for each of its functions


def write(export: Export) -> Iterator[str]:
    """Strict JSON, with forbidden costs as "inf"."""
    factors, sign = export.beside_knapsacks, sign_of(export.sense)
    bound = export.bound
    if bound is None:
        # Decimals may be read as floats, whose rounding must not reach the bound.
        reach = sum(max(map(abs, table.span)) for _, table in factors)
        rounding = 0 if export.is_exact and not export.decimals else reach >> 40
        bound = export.worst_total + sign * (10**export.decimals + rounding)
    if export.decimals > _MOST_PORTABLE_DECIMALS:
        export.notes.append(
            f"The costs need {export.decimals} decimals; toulbar2 may refuse so fine a precision."
        )
    mustbe = ("<" if sign > 0 else ">") + decimal_text(bound, export.decimals)
    yield f'{{"problem": {{"name": "problem", "mustbe": "{mustbe}"}},'

    names = _legal(export.variables.names, "x") or [f"x{i}" for i in range(len(export.sizes))]
    labels = [_legal_labels(domain) for domain in export.variables.labels]
    export.rename(names, labels)
    domains = (len(d) if isinstance(d, range) else '["' + '", "'.join(d) + '"]' for d in labels)
    yield '"variables": {'
    yield ",\n".join(f' "{name}": {domain}' for name, domain in zip(names, domains, strict=True))

    last_user = {
        table: k
        for k, (scope, table) in enumerate(factors)
        if table.size > _SMALL_TABLE and len(scope) <= _WIDEST_SHARED
    }
    functions = []
    for k, (scope, table) in enumerate(factors):
        owner = last_user.get(table, k)
        functions.append(
            (list(scope), _table_text(export, table) if owner == k else f'"costs": "f{owner}"')
        )
    for side in global_functions.sides_of(export):
        functions.append((side.scope, _knapsack_text(side, export.sizes)))
    yield '}, "functions": {'
    for k, (variables, body) in enumerate(functions):
        yield f' "f{k}": {{"scope": {variables}, {body}}}' + "," * (k + 1 < len(functions))
    yield "}}"


def _knapsack_text(side: global_functions.Side, sizes: list[int]) -> str:
    if any(sizes[variable] != 2 for variable in side.scope):
        listed = f'"capacity": {side.capacity}, "weightedvalues": {list(map(list, side.triples))}'
        untouched = (
            '"deltacosts": [], "lb": 0, "assigneddeltas": 0'  # which toulbar2 1.4 insists on
        )
        return f'"type": "knapsackv", "params": {{{listed}, {untouched}}}'
    weights, capacity = dict.fromkeys(side.scope, 0), side.capacity
    for variable, value, weight in side.triples:
        weights[variable] += weight if value else -weight
        capacity -= 0 if value else weight
    listed = f'"capacity": {capacity}, "weights": {list(weights.values())}'
    return f'"type": "knapsack", "params": {{{listed}}}'


def _table_text(export: Export, table: Table) -> str:
    def text(cost: Cost) -> str:
        return '"inf"' if cost is None else export.text(cost)

    if table.listed is None or table.size <= _SMALL_TABLE:
        return f'"costs": [{", ".join(map(text, table.cells()))}]'
    tuples = (", ".join([*map(str, values), text(cost)]) for values, cost in table.listed.items())
    return f'"defaultcost": {text(table.default)}, "costs": [{", ".join(tuples)}]'


def _legal(given: Sequence[Any], prefix: str) -> list[str] | None:
    """Names as close to these as the format allows, unless two would then be the same."""
    cleaned = (_NOT_IN_A_NAME.sub("_", str(name))[:_LONGEST_NAME] for name in given)
    names = [name if name[:1].isalpha() or name[:1] == "_" else prefix + name for name in cleaned]
    return names if len(set(names)) == len(names) else None


def _legal_labels(labels: Sequence[Any]) -> Sequence[Any]:
    counted = range(len(labels))
    if labels == counted or tuple(labels) in (tuple(counted), (-1, 1)):
        return counted
    return _legal(labels, "v") or counted
