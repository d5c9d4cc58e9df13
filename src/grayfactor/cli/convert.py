"""`grayfactor convert`."""

import signal
from pathlib import Path

from grayfactor.cli.signals import on_interrupt
from grayfactor.cli.source import Source
from grayfactor.cli.terminal import emit, table
from grayfactor.formats import write


def convert_file(source: Source, output: Path, format: str | None) -> None:
    source.protect_from(output)
    problem = source.read()
    # As an exception, a signal lets the writer remove its unfinished file.
    with on_interrupt(signal.default_int_handler):
        notes = write(problem, output, format)
    written = [("saved", str(output)), *(("note", note) for note in notes)]
    emit(table([*source.heading(problem), *written]))
