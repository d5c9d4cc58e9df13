"""What a row of the width tables consists of, and how it is measured."""

import ctypes
import gc
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.records import Record
from grayfactor.budget import Stopwatch

SEED = 77  # of no instance that anything was tuned on
_WORTH_REPEATING = 1.0  # seconds


class Trial(NamedTuple):
    call: Callable[[], Any]
    command: Callable[[], Sequence[Any]] | None = None  # writes its files, and gives its arguments
    file: Path | None = None  # that the call reads or writes


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[int, Path], Trial]  # for a size, with a folder for files
    small: int
    usual: int
    is_linear: bool = True  # or else it has work to do for each pair of variables

    def measure(self) -> Record:
        """The first round loads the kernels and libraries, which would pass for the job's."""
        self._at(max(self.small, self.usual // 5), with_command=False)
        sizes = self.small, self.usual, 10 * self.usual
        return {"sizes": [self._at(size, with_command=size != self.usual) for size in sizes]}

    def _at(self, size: int, with_command: bool) -> Record:
        with TemporaryDirectory() as folder:
            before = _release_memory()
            trial = self.prepare(size, Path(folder))
            _release_memory()
            times = [_seconds_of(trial.call)]
            record: Record = {"size": size, "bytes": memory("VmHWM") - before}
            while len(times) < 3 and sum(times) < _WORTH_REPEATING:
                times.append(_seconds_of(trial.call))
            record["seconds"] = min(times)
            if trial.file:
                record["file"] = trial.file.stat().st_size
            if trial.command and with_command:
                record["command"] = seconds_of_command(*trial.command())
        return record


def in_fresh_process(job: Callable[..., Any], *arguments: Any) -> Any:
    """There no memory that an earlier job has freed can hide what this one needs."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def memory(field: str) -> int:
    """This process's bytes: `VmRSS` now, or `VmHWM` at the peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _release_memory() -> int:
    """Give back what is free, forget the peak, and return what is left. It needs Linux."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def _seconds_of(call: Callable[[], Any]) -> float:
    with Stopwatch() as watch:
        call()
    return watch.elapsed


def seconds_of_command(*arguments: Any) -> float:
    """Of a whole `grayfactor` process."""
    command, start = [sys.executable, "-m", "grayfactor", *map(str, arguments)], time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start
