"""What every check consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.records import Protocol, Record, Records
from benchmarks.suite import Instance


@dataclass(frozen=True)
class Check:
    title: str
    settings: tuple[str, ...]  # the fields of `Protocol` that its records depend on
    choose: Callable[[list[Instance]], list[Instance]]  # from the manifest's instances
    measure: Callable[[Instance, Protocol, Records], Record]
    report: Callable[[list[Record], Path], list[str]]  # Markdown blocks; figures go in the folder
