"""From a problem to a file that holds exactly the same problem, or to the reason why not."""

from pathlib import Path

from grayfactor.errors import InputError
from grayfactor.formats.catalog import FORMATS, Format, pick
from grayfactor.formats.export import Export, UnfitError
from grayfactor.formats.files import AnyPath, save
from grayfactor.formats.uai import evidence_beside
from grayfactor.problem.builder import Problem

_LINES_A_CHUNK = 10_000


def write(problem: Problem, path: AnyPath, format: str | None = None) -> list[str]:
    """Write a problem, packed if the suffix says so, and return notes on what is not kept.

    Read again, the file has the same variables in the same order, the same sense, and the same
    value and feasibility at every point. A format that cannot promise this raises `InputError`.
    """
    path = Path(path)
    chosen = pick(path, format)
    if chosen is None:
        raise InputError(
            f"{path}: the suffix does not say what to write; use one of .{', .'.join(FORMATS)}"
        )
    try:
        export = Export(problem)
    except UnfitError as reason:
        raise InputError(f"{path}: no format can hold this problem: {reason}") from None
    try:
        lines = list(chosen.write(export))
    except UnfitError as reason:
        able = [name for name, entry in FORMATS.items() if entry != chosen and _fits(entry, export)]
        advice = f"Formats that can: {', '.join(able)}" if able else "No other format can either"
        raise InputError(
            f"{path}: {chosen.name} cannot hold this problem without loss: {reason}. {advice}."
        ) from None
    starts = range(0, len(lines), _LINES_A_CHUNK)
    save(path, ("\n".join([*lines[at : at + _LINES_A_CHUNK], ""]).encode() for at in starts))
    if chosen.name == "uai" and (evidence := evidence_beside(path)):
        export.notes.append(f"{evidence} exists, and will be applied when this model is read.")
    return export.notes


def _fits(entry: Format, export: Export) -> bool:
    try:
        for _ in entry.write(export):
            pass
    except UnfitError:
        return False
    return True
