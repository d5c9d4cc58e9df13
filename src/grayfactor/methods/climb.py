"""A plain climber, which needs nothing but the values of whole points."""

import numpy as np

from grayfactor.run.evaluator import Proposals, Space


def hill_climb(space: Space) -> Proposals:
    """Take the first improving change of one variable; at a local optimum, kick the best point.

    Kicks grow while they fail, up to a fresh start.
    """
    sizes, rng = space.sizes, space.rng
    x = rng.integers(sizes, dtype=np.int32) if space.start is None else space.start
    (fitness,) = yield x[None]
    best, best_fitness, kick = x, fitness, 1
    while True:
        improved = False
        for v in rng.permutation(len(sizes)):
            for value in rng.permutation(sizes[v]):
                if value != x[v]:
                    neighbour = x.copy()
                    neighbour[v] = value
                    (tried,) = yield neighbour[None]
                    if tried < fitness:
                        x, fitness, improved = neighbour, tried, True
        if improved:
            continue
        kick = 2 if fitness < best_fitness or kick >= len(sizes) else kick + 1
        if fitness <= best_fitness:
            best, best_fitness = x, fitness
        x, kicked = best.copy(), rng.permutation(len(sizes))[:kick]
        x[kicked] = rng.integers(sizes[kicked])
        (fitness,) = yield x[None]
