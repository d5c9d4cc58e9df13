"""Make many good, different points by annealing, and recombine them optimally."""

import os
import numpy as np

from grayfactor.budget import Steps, finish
from grayfactor.inference.exact import improve_exactly
from grayfactor.operators.annealing.annealer import Annealer, least_penalty
from grayfactor.operators.recombination import recombine
from grayfactor.problem.network import Network
from grayfactor.problem.rewrite import as_tables
from grayfactor.run.search import Point, Search


def evolve(search: Search) -> Steps[None]:
    rng, budget = search.rng, search.budget
    network = as_tables(search.network, 16, budget)
    annealer = Annealer(network, least_penalty(network), rng, budget)
    search.offer(search.judge(annealer.first[0]))

    def solver(small, x):
        return improve_exactly(small, x, 256, rng, budget)[0]

    sweeps = 30
    while True:
        samples = yield from annealer.run(annealer.schedule(int(sweeps)), rng, budget)
        point = search.judge(samples[0])
        search.offer(point)
        for g in range(4):
            ps = sorted([search.best(), point], key=lambda p: p.score)
            point = search.judge(
                recombine(
                    network,
                    [ps[0].x, ps[1].x] + [samples[1 + 3 * g + i] for i in range(3)],
                    solver,
                    budget,
                )
            )
            search.offer(point)
            yield
        sweeps = min(sweeps * 2, 2 + budget.remaining() / 2 / annealer.sweeper.work(16))
