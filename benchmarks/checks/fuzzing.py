"""Each reader on damaged files, in a process that is watched for time and memory."""

import time
import traceback
import warnings
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

import grayfactor as gf
from benchmarks.checks.check import Check, tabulated
from benchmarks.markdown import number, verdict
from benchmarks.mutants import READERS, mutant, sound_files, use
from benchmarks.records import Protocol, Record, Records
from benchmarks.suite import Instance

_MOST_SECONDS, _MOST_BYTES = 20, 4 * 10**9  # for one file
_MOST_FAULTS = 20
_CASE, _ANSWERS, _REFUSALS, _MILLISECONDS = range(4)


def _feed(reader: str, folder: Path, seconds: float, counts: Any, faults: Any) -> None:
    """Go on from where `counts` stands. A warning is a fault too.

    The seconds are those of the processor, so a busy machine tries no fewer files.
    """
    path, places = folder / "case", set()
    path.unlink(missing_ok=True)
    files = sound_files(reader, path)
    warnings.simplefilter("error", RuntimeWarning)
    start = time.process_time() - counts[_MILLISECONDS] / 1000
    while (spent := time.process_time() - start) < seconds:
        counts[_MILLISECONDS] = int(1000 * spent)
        counts[_CASE] += 1
        path.write_bytes(mutant(files, counts[_CASE]))
        try:
            use(reader, path)
            counts[_ANSWERS] += 1
        except gf.InputError:
            counts[_REFUSALS] += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} in {Path(frame.filename).name}:{frame.lineno}"
            if place not in places:
                places.add(place)
                faults.put(f"{counts[_CASE]}: {place}")


def _watch(child: Any, counts: Any) -> str | None:
    """Until it ends; and what was wrong with that."""
    case, since = -1, 0.0
    while child.join(0.05) or child.is_alive():
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(child.pid)
            now = process.cpu_times().user
            if counts[_CASE] != case:
                case, since = counts[_CASE], now
            if process.memory_info().rss > _MOST_BYTES or now > since + _MOST_SECONDS:
                child.kill()
                return "too long" if now > since + _MOST_SECONDS else "too much memory"
    return f"exit status {child.exitcode}" if child.exitcode else None


def _measure(instance: Instance, protocol: Protocol, records: Records) -> Record:
    context, found = get_context("spawn"), list[str]()
    counts, faults = context.RawArray("q", 4), context.SimpleQueue()
    with TemporaryDirectory() as folder:
        work = instance.name, Path(folder), protocol.seconds, counts, faults
        while len(found) < _MOST_FAULTS:
            child = context.Process(target=_feed, args=work)
            child.start()
            if ending := _watch(child, counts):
                found.append(f"{counts[_CASE]}: {ending}")
            while not faults.empty():
                found.append(faults.get())
            if not ending:
                break
    return {"answers": counts[_ANSWERS], "refusals": counts[_REFUSALS], "faults": found}


def _row(record: Record) -> list[str]:
    counts = number(record["answers"]), number(record["refusals"])
    return [*counts, "; ".join(record["faults"]) or "none", verdict(not record["faults"])]


CHECK = Check(
    "Damaged files",
    ("seconds",),
    lambda files: [Instance(reader, reader) for reader in READERS],
    _measure,
    tabulated(
        "Seeded mutations of sound files. Each is read and, if small, briefly solved. It must "
        f"give an answer or a refusal, within {_MOST_SECONDS} s and {_MOST_BYTES / 1e9:g} GB.",
        ["Answers", "Refusals", "Faults"],
        _row,
    ),
)
