"""How the time and the memory of everything that users call grow with the input."""

from benchmarks.checks.check import Check, tabulated
from benchmarks.markdown import duration, number, ratio, verdict
from benchmarks.records import Record
from benchmarks.suite import GOALS, Instance
from benchmarks.width import files, methods, tools
from benchmarks.width.job import Job, in_fresh_process

_GOAL = GOALS["width"]
_MOST = _GOAL["most_growth"]
_METHOD = f"""\
Each job runs at a small size, a usual one and ten times that, on one worker and on inputs that
nothing was tuned on. Sizes are in variables. A time is the least of up to three, without
compilation. Memory is the peak of the input and the job together, and counts as at least
{_GOAL["least_megabytes"]} MB. From the usual size to the large one, time may grow
{_MOST["seconds"]}x and memory {_MOST["bytes"]}x. A job marked ² weighs each pair of variables, and
may grow ten times more. The command's times are of the whole process.

Known factors are NK landscapes or random clauses, and a run has the work of {methods.WORK}
evaluations; `exact` runs to its end. A black box gets {methods.CALLS} calls, with a population of
{methods.POPULATION} where there is one. A second objective is the number of ones."""


def _row(jobs: dict[str, Job], record: Record) -> list[str]:
    small, usual, large = record["sizes"]
    is_linear, least = jobs[record["instance"]].is_linear, _GOAL["least_megabytes"] * 1e6
    growth = {
        "seconds": large["seconds"] / usual["seconds"],
        "bytes": max(large["bytes"], least) / max(usual["bytes"], least),
    }
    leeway = 1 if is_linear else 10
    is_met = all(growth[key] <= leeway * most for key, most in _MOST.items())
    cells = [
        f"{number(small['size'])}; {number(large['size'])}{'' if is_linear else ' ²'}",
        f"{duration(small['seconds'])}; {duration(large['seconds'])}",
        "; ".join(duration(one["command"]) for one in (small, large) if "command" in one) or "-",
        _megabytes(max(large["bytes"], least)),
        *map(ratio, growth.values()),
    ]
    if jobs[record["instance"]] in files.READERS:
        rate = large["file"] / large["seconds"]
        cells += [_megabytes(large["file"]), f"{_megabytes(rate)}/s"]
        is_met &= rate >= _GOAL["megabytes_a_second"] * 1e6
    return [*cells, verdict(is_met)]


def _megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def _check(title: str, definition: str, listed: list[Job], *columns: str) -> Check:
    jobs = {job.name: job for job in listed}
    header = ["Small; large", "Python", "Command", "Memory", "Time grows", "Memory grows", *columns]
    return Check(
        f"Width: {title}",
        (),
        lambda _: [Instance(name, "") for name in jobs],
        lambda instance, *_: in_fresh_process(jobs[instance.name].measure),
        tabulated(definition, header, lambda record: _row(jobs, record)),
    )


CHECKS = {
    "width-methods": _check("methods", _METHOD, methods.JOBS),
    "width-readers": _check(
        "readers",
        "Sparse problems with random scopes. The command is `solve` with no time to search. "
        f"A reader must do {_GOAL['megabytes_a_second']} MB/s on the large file.",
        files.READERS,
        "File",
        "Speed",
    ),
    "width-writers": _check("writers", "The readers' problems, written back.", files.WRITERS),
    "width-analyses": _check(
        "analyses", "On NK landscapes, from a fresh `gf.analyze` each time.", tools.ANALYSES
    ),
    "width-adapters": _check(
        "adapters",
        "A whole call on the other library's objects, under a fixed budget.",
        tools.ADAPTERS,
    ),
}
