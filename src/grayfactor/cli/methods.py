"""`grayfactor methods`."""

from typing import Any

from grayfactor.cli.terminal import emit, strict_json, table
from grayfactor.methods.registry import METHODS, Method


def list_methods(as_json: bool) -> None:
    if as_json:
        emit(strict_json([_described(method) for method in METHODS.values()]))
        return
    rows = []
    for name, method in METHODS.items():
        rows.append((name, method.summary))
        for key, option in method.options.items():
            choices = f": {', '.join(option.choices)}" if option.choices else ""
            rows.append((name, f"  --set {f'{key}={option.default}':22}{option.summary}{choices}"))
    emit(table(rows))


def _described(method: Method) -> dict[str, Any]:
    return {
        "name": method.name,
        "summary": method.summary,
        "options": method.settings({}),
        "black_box": method.black_box,
    }
