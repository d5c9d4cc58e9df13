"""`grayfactor methods`."""

from grayfactor.cli.terminal import emit, strict_json, table
from grayfactor.methods.registry import METHODS


def list_methods(as_json: bool) -> None:
    if as_json:
        fields = ("name", "summary", "options", "black_box")
        emit(strict_json([{key: getattr(m, key) for key in fields} for m in METHODS.values()]))
        return
    rows = []
    for name, method in METHODS.items():
        rows.append((name, method.summary))
        rows += [(name, f"  --set {key}={default}") for key, default in method.options.items()]
    emit(table(rows))
