"""Timed runs of grayfactor."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import grayfactor as gf
from benchmarks.records import Record
from benchmarks.scoring import Trace, loosened, time_to, until_settled, value_at
from grayfactor.problem.numbers import Value
from grayfactor.run.result import Progress

_WARM_UP = 0.3  # seconds, in which kernels load; any that compile later stop the solver's clock


class WrongValueError(Exception):
    """A result's value is not that of its assignment."""


@dataclass(frozen=True)
class Runner:
    problem: gf.Problem
    method: str = "auto"

    @classmethod
    def warmed_up(cls, problem: gf.Problem, method: str = "auto") -> "Runner":
        runner = cls(problem, method)
        runner.run(0, _WARM_UP)
        return runner

    def run(
        self, seed: int, seconds: float, target: Value | None = None, workers: int | None = 1
    ) -> Record:
        trace: list[tuple[float, Value]] = []

        def note(progress: Progress) -> None:
            if progress.value is not None and progress.value != value_at(trace):
                trace.append((progress.seconds, progress.value))

        goal = None if target is None else loosened(target, self.problem.sense)
        options: dict[str, Any] = {"target": goal, "seed": seed, "workers": workers}
        result = gf.solve(self.problem, self.method, time_limit=seconds, callback=note, **options)
        if result.stop == "interrupted":  # `solve` caught it, and a cut run must not be recorded
            raise KeyboardInterrupt
        if result.x is not None and (recomputed := self.problem.evaluate(result.x)) != result.value:
            raise WrongValueError(f"{result.value} was reported for a point worth {recomputed}")
        return {
            "seed": seed,
            "value": result.value,
            "bound": result.bound,
            "status": result.status,
            "seconds": result.seconds.search,
            "trace": trace,
        }

    def race(self, target: Value, seconds: float, seeds: int, workers: int = 1) -> list[Record]:
        """Runs that stop at `target`. Once most have missed it, the median is a miss."""

        def verdict(run: Record) -> int | None:
            missed = time_to(run["trace"], target, self.problem.sense) is None
            return None if missed else run["seed"]

        return until_settled(lambda seed: self.run(seed, seconds, target, workers), seeds, verdict)

    def prove(self, seconds: float, seeds: int) -> list[Record]:
        def verdict(run: Record) -> int | None:
            return None if time_to_proof(run) is None else run["seed"]

        return until_settled(lambda seed: self.run(seed, seconds), seeds, verdict)

    def spend(self, seconds: float, seeds: int) -> list[Record]:
        """Runs of the whole budget, for their median value."""
        return until_settled(lambda seed: self.run(seed, seconds), seeds, lambda run: run["value"])


def time_to_proof(run: Record) -> float | None:
    return run["seconds"] if run["status"] == "optimal" else None


def traces_of(runs: Iterable[Record]) -> list[Trace]:
    return [run["trace"] for run in runs]
