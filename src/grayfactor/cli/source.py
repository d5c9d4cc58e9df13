"""A problem file, and how the user asked for it to be read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grayfactor as gf
from grayfactor.cli.terminal import Row, counted
from grayfactor.errors import InputError


@dataclass(frozen=True)
class Source:
    path: Path
    format: str | None
    maximize: bool | None
    instance: int | None
    evidence: Path | None
    function: Callable[[Any], Any] | None = None

    def read(self) -> "gf.Problem":
        return gf.read(
            self.path,
            self.format,
            sense=None if self.maximize is None else "max" if self.maximize else "min",
            instance=self.instance,
            evidence=self.evidence,
            function=self.function,
        )

    def protect_from(self, output: Path) -> None:
        """Refuse an output that is one of the inputs, under any name."""
        from grayfactor.formats.uai import evidence_beside

        for path in filter(None, [self.path, self.evidence, evidence_beside(self.path)]):
            if path.exists() and output.exists() and output.samefile(path):
                raise InputError(f"{output}: writing here would overwrite the input {path}")

    def check_output(self, output: Path) -> None:
        """Say before the work begins if what comes of it could not be saved there."""
        from grayfactor.formats.files import check_writable

        self.protect_from(output)
        if not output.is_fifo():  # whose reader would take the trial for the whole text
            check_writable(output)

    def heading(self, problem: "gf.Problem") -> list[Row]:
        """What was read and what was assumed: look-alike formats have different optima."""
        return [
            ("problem", f"{self.path}, {counted(len(problem.variables), 'variable')}"),
            ("goal", "minimise" if problem.sense == "min" else "maximise"),
            *(("note", note) for note in problem.notes),
        ]
