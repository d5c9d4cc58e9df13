"""`grayfactor analyze`, and the report that it shares with `solve`."""

import signal
from pathlib import Path

from grayfactor.analysis import Analysis
from grayfactor.analysis.summary import lines_of, summary_of
from grayfactor.cli.signals import on_interrupt
from grayfactor.cli.source import Source
from grayfactor.cli.terminal import emit, strict_json, table
from grayfactor.formats.files import check_writable
from grayfactor.run.result import Result


def analyze_file(source: Source, max_width: int | None, report: Path | None, as_json: bool) -> None:
    if report:
        prepare_report(source, report)
    problem = source.read()
    analysis = Analysis(problem) if max_width is None else Analysis(problem, max_width)
    summary = summary_of(analysis)
    if report:
        save_report(source, report, analysis)
    if as_json:
        emit(strict_json(summary | {"notes": problem.notes}))
    else:
        saved = [("saved", str(report))] * bool(report)
        rows = [*source.heading(problem), *lines_of(summary), ("verdict", summary["verdict"])]
        emit(table(rows + saved))


def prepare_report(source: Source, path: Path) -> None:
    """Say before the work begins if the page cannot be made."""
    import grayfactor.report  # noqa: F401

    source.protect_from(path)
    check_writable(path)


def save_report(
    source: Source, path: Path, analysis: Analysis, result: Result | None = None
) -> None:
    from grayfactor.report import write_page

    # As an exception, a signal lets the writer remove its unfinished file.
    with on_interrupt(signal.default_int_handler):
        write_page(path, analysis, result, source.path.name)
