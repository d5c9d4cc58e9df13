"""The one place that calls a user's black box: it counts, caches and stops."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from grayfactor.budget import Deadline, Stop
from grayfactor.problem.builder import Problem
from grayfactor.run.incumbent import Incumbent

_PATIENCE = 5_000  # proposals in a row that cost no evaluation, before a method counts as stuck
_ENUMERABLE = 2**16


class Fitness(NamedTuple):
    """Less is better, and feasibility ranks before loss."""

    broken: int
    loss: Fraction


@dataclass(frozen=True)
class Space:
    """All that a black-box method is told."""

    sizes: np.ndarray
    rng: np.random.Generator
    start: np.ndarray | None


# A method yields batches of points, a row each, and is sent their fitness in the same order.
Proposals = Generator[np.ndarray, list[Fitness], None]


class Evaluator:
    """Drives a method. No point is paid for twice, and none that breaks a known constraint."""

    def __init__(
        self,
        problem: Problem,
        incumbent: Incumbent,
        deadline: Deadline,
        limit: float,
        report: Callable[[], None],
    ) -> None:
        self.evaluations = 0
        self._problem, self._objective = problem, problem.objective
        self._incumbent, self._deadline = incumbent, deadline
        self._limit, self._report = limit, report
        self._seen: dict[bytes, Fitness] = {}
        sizes = self._objective.sizes
        self._key_type = np.min_scalar_type(sizes.max(initial=0))
        self._points = math.prod(sizes[sizes > 1][:64].tolist())  # exact while it is reachable

    def drive(self, proposals: Proposals) -> None:
        """Evaluate what the method proposes, until a limit is met or every point is known."""
        batch, idle = next(proposals), 0
        while idle < _PATIENCE:
            before = self.evaluations
            fitness = [self.evaluate(x) for x in batch]
            idle = 0 if self.evaluations > before else idle + len(batch)
            batch = proposals.send(fitness)
        if self._points <= _ENUMERABLE:
            for values in product(*map(range, self._objective.sizes.tolist())):
                self.evaluate(np.array(values, np.int32))

    def evaluate(self, x: np.ndarray) -> Fitness:
        self._deadline.check()
        key = x.astype(self._key_type).tobytes()
        if key not in self._seen:
            self._seen[key] = self._measure(x)
            if len(self._seen) == self._points:
                raise Stop("solved")
        return self._seen[key]

    def _measure(self, x: np.ndarray) -> Fitness:
        objective = self._objective
        if self.evaluations >= self._limit:
            raise Stop("max-evaluations")
        for function in objective.functions:  # each may be slow; `parts` finds the answers kept
            function.at(x)
            self._deadline.check()
        parts = objective.parts(x)
        if broken := int(parts.forbidden.sum()):
            return Fitness(broken, Fraction(0))
        self.evaluations += 1
        outcome = objective.outcome(parts, self._problem.call(x))
        self._incumbent.offer(x, outcome)
        self._report()
        return Fitness(1, Fraction(0)) if outcome is None else Fitness(0, outcome.loss)
