"""Annealing runs, at temperatures found from the problem itself."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grayfactor.budget import Budget, Steps, finish
from grayfactor.operators.annealing.binary import WIDEST_TABLE, BinarySweeper
from grayfactor.operators.annealing.lanes import LANES
from grayfactor.operators.annealing.replicas import Replicas, Sweeper, exponential_pool
from grayfactor.operators.annealing.valued import ValuedSweeper
from grayfactor.problem.network import FORBIDDEN, Network

import os

_HOT_ACCEPTANCE = float(os.environ.get("HOT", 0.12))
_COLD = float(os.environ.get("COLD", 6))
_QUENCH = np.zeros(3, np.float32)
_SCRAMBLE = np.array([1e30], np.float32)


@dataclass(frozen=True)
class Samples:
    """The ends of the replicas of one run, which are decoded only when asked for."""

    sweeper: Sweeper
    replicas: Replicas

    def __len__(self) -> int:
        return len(self.replicas.energy)

    @cached_property
    def _ranking(self) -> list[int]:
        return np.argsort(self.replicas.energy, kind="stable").tolist()

    def __getitem__(self, rank: int) -> np.ndarray:
        """The best has rank 0, by the narrowed costs."""
        return self.sweeper.decode(self.replicas.state, self._ranking[rank])


class Annealer:
    """Anneals a network of tables and cubes, with `penalty` as the price of a broken constraint."""

    def __init__(
        self, network: Network, penalty: float, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.network, self.penalty = network, penalty
        budget.spend(100 * network.size + 15 * len(network.tables.costs) + 500_000)
        narrow = network.tables.scopes.lengths.max(initial=0) <= WIDEST_TABLE
        self.has_free_lanes = network.is_binary and narrow  # 16 replicas cost the same as one
        kind = BinarySweeper if self.has_free_lanes else ValuedSweeper
        self.sweeper: Sweeper = kind(network, penalty)
        self.first = finish(self.run(np.zeros(2), rng, budget, replicas=1))
        self.hot, self.cold = _temperatures(self.first.replicas.gaps[: network.count])

    def schedule(self, sweeps: int, heat: float = 1.0) -> np.ndarray:
        """Falling temperatures. A `heat` below 1 starts that far up from the cold end."""
        return self.cold * (self.hot / self.cold) ** np.linspace(heat, 0, sweeps)

    def run(
        self,
        temperatures: np.ndarray,
        rng: np.random.Generator,
        budget: Budget,
        start: np.ndarray | None = None,
        replicas: int = LANES,
        selections: int = 0,
    ) -> Steps[Samples]:
        """Sweep once at each temperature, from `start` or at random, and end in local optima.

        `selections` times on the way, the worst replica is replaced by a copy of the best.
        """
        count, sweeper = self.network.count, self.sweeper
        point = np.zeros(count, np.int32) if start is None else start
        lanes = LANES if self.has_free_lanes else replicas
        state = Replicas.at(sweeper.encode(point), lanes, count, int(rng.integers(2**63)))
        work = sweeper.work(lanes)
        budget.spend(5 * work + 20 * count)
        if start is None:
            sweeper.sweep(state, _SCRAMBLE, exponential_pool(rng) - np.float32(math.log(2)))
        for stage in np.array_split(temperatures.astype(np.float32), selections + 1):
            while len(stage):
                some, stage = np.split(stage, [max(1, int(budget.slice() / work))])
                budget.spend(work * len(some) + 20_000)
                sweeper.sweep(state, some, exponential_pool(rng))
                yield
            if selections:
                best, worst = int(state.energy.argmin()), int(state.energy.argmax())
                sweeper.copy(state.state, best, worst)
                state.energy[worst] = state.energy[best]
        if start is None:
            state.state[:], state.energy[:] = state.best_state, state.best_energy
        sweeper.sweep(state, _QUENCH, exponential_pool(rng))
        return Samples(sweeper, state)


def least_penalty(network: Network) -> float:
    """A price for breaking a constraint that no change of one typical variable can earn back."""
    tables = network.tables
    soft = np.where(tables.costs == FORBIDDEN, 0, tables.costs)
    stakes = np.append(
        np.maximum.reduceat(soft, tables.starts[:-1])[tables.table],
        np.where(np.abs(network.weights) == FORBIDDEN, 0, np.abs(network.weights)),
    )
    return 1.1 * float(stakes.max(initial=1))


def _temperatures(gaps: np.ndarray) -> tuple[float, float]:
    """From what the ways out of a local optimum cost: where many open, and where nearly all shut."""
    gaps = np.sort(gaps[np.isfinite(gaps) & (gaps > 0)].astype(np.float64))
    if not len(gaps):
        return 1.0, 0.1
    gaps = gaps[:: -(-len(gaps) // 512)]
    trials = np.geomspace(gaps[0] / 10, gaps[-1], 128)
    opened = np.exp(-gaps / trials[:, None]) @ gaps / gaps.sum()
    hot = float(np.interp(_HOT_ACCEPTANCE, opened, trials))
    return hot, min(hot / 3, gaps[len(gaps) // 10] / _COLD)
