"""The best point and the best bound so far, in the user's own terms."""

import threading
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from grayfactor.budget import Stop, Stopwatch
from grayfactor.problem.numbers import Sense, Value, sign_of
from grayfactor.problem.objective import Outcome


@dataclass(frozen=True)
class Standing:
    """One consistent view of a run, which any thread may keep."""

    x: np.ndarray | None = None
    best: Outcome | None = None
    seconds: float | None = None
    bound: Outcome | None = None


class Incumbent:
    """Takes only points that were evaluated on the original problem."""

    def __init__(self, sense: Sense, target: Value | None, watch: Stopwatch) -> None:
        self.standing = Standing()
        self.changed = threading.Event()
        self._sign, self._target, self._watch = sign_of(sense), target, watch
        self._lock = threading.Lock()

    def offer(self, x: np.ndarray, outcome: Outcome | None, wins_ties: bool = False) -> None:
        """Keep the point if it is feasible and better, and stop if it meets the target."""
        if outcome is None:
            return
        with self._lock:
            best = self.standing.best
            if best is None or outcome.loss < best.loss or (wins_ties and outcome == best):
                x, seconds = x.astype(np.int64), self._watch.elapsed
                self.standing = replace(self.standing, x=x, best=outcome, seconds=seconds)
                self.changed.set()
        if self._target is not None and self._sign * outcome.value <= self._sign * self._target:
            raise Stop("target")

    def raise_bound(self, loss: Fraction, value: Value) -> None:
        with self._lock:
            if self.standing.bound is None or loss > self.standing.bound.loss:
                self.standing = replace(self.standing, bound=Outcome(loss, value))
                self.changed.set()
