"""The one loop of the estimation of distribution algorithms, and its presets."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Protocol

import numpy as np

from grayfactor.budget import Budget, require_memory
from grayfactor.inference.exact import order_search
from grayfactor.inference.junction import junctions
from grayfactor.models.factorized import Factorized
from grayfactor.operators.selection import REPLACEMENTS, SELECTIONS
from grayfactor.problem.rewrite import cell_counts, distinct_scopes
from grayfactor.run.evaluator import Draw, Proposals, Space
from grayfactor.run.population import Population
from grayfactor.structure.factorization import Factorization, approximate
from grayfactor.structure.graph import pair_count

_FIRST_SIZE = 32
_LARGEST_SIZE = 2**17
_MOST_VALUES = 2**25  # in a population that the loop sizes itself
_MOST_CELLS = 2**20  # of a model, beside a few for each value
_TURNS = 4  # of one population, for each of the next larger one
_BATCH = 2**20  # values
_STALE = 6  # generations in which the mean does not improve
_ORDER_TRIES = 6


class Model(Protocol):
    def fit(self, points: np.ndarray, budget: Budget) -> None: ...

    def sample(self, count: int, rng: np.random.Generator, budget: Budget) -> np.ndarray: ...


@dataclass(frozen=True)
class Rules:
    population: int  # 0 to find it
    selection: str
    share: float
    replacement: str


def umda(space: Space, **rules: Any) -> Proposals:
    return pbil(space, 1, **rules)


def pbil(space: Space, rate: float, **rules: Any) -> Proposals:
    return evolve(space, lambda: Factorized.independent(space.sizes, rate), Rules(**rules))


def fda(space: Space, width: int, **rules: Any) -> Proposals:
    room = _MOST_CELLS + 32 * space.sizes.sum()
    while True:
        factorization = factorization_of(space, width)
        cells = cell_counts(factorization.scopes, space.sizes).sum()
        if not width or cells <= room:
            break
        width = max(0, width - math.ceil(math.log2(cells / room)))
    return evolve(space, lambda: Factorized(factorization, space.sizes), Rules(**rules))


def factorization_of(space: Space, width: int) -> Factorization:
    """That of a junction tree, if one has separators of at most 2^width joint values."""
    variables, most_cells = len(space.sizes), 2.0**width
    space.budget.spend(200 * len(space.scopes.items))
    scopes, sizes = distinct_scopes(space.scopes, variables), np.maximum(space.sizes, 2)
    if scopes.lengths.max(initial=0) <= width + 1 and pair_count(scopes) <= 2**12 * variables:
        orders = order_search(scopes, sizes, most_cells, space.rng, space.budget)
        *_, order = islice(orders, _ORDER_TRIES)
        if order:
            return junctions(scopes, order.variables, order.widest).factorization
    return approximate(scopes, space.stakes, space.sizes, most_cells)


def evolve(space: Space, new_model: Callable[[], Model], rules: Rules) -> Proposals:
    """Run one population after another or, to find the size, ever larger ones side by side.

    A population ends when it stalls, or when a larger one overtakes it (Harik and Lobo, 1999).
    """
    variables = max(1, len(space.sizes))
    require_memory(20 * rules.population * (variables + 4), "the population")
    largest = max(_FIRST_SIZE, min(_LARGEST_SIZE, _MOST_VALUES // variables))
    lineages: list[_Lineage] = []
    size = _FIRST_SIZE
    for turn in count(1):
        rank = 0
        while not rules.population and rank < len(lineages) and turn % _TURNS ** (rank + 1) == 0:
            rank += 1
        if rank == len(lineages):
            lineages.append(_Lineage(space, new_model(), rules, rules.population or size))
            size = min(2 * size, largest)
        lineage = lineages[rank]
        yield from lineage.advance()
        lineages = [
            other
            for place, other in enumerate(lineages)
            if other.stale < _STALE and not (place < rank and lineage.mean < other.mean)
        ]


class _Lineage:
    """One population, and its model."""

    def __init__(self, space: Space, model: Model, rules: Rules, size: int) -> None:
        self._space, self._model, self._rules, self._size = space, model, rules, size
        self._members: Population | None = None
        self.mean, self.stale = (np.inf, np.inf), 0

    def advance(self) -> Proposals:
        """Make the first generation, or the next."""
        space, rules, members = self._space, self._rules, self._members
        if members is None:
            members = yield from self._evaluated(space.draw)
        else:
            selected = SELECTIONS[rules.selection](members, rules.share, space.rng)
            self._model.fit(members.points[selected], space.budget)
            children = yield from self._evaluated(self._sample)
            members = REPLACEMENTS[rules.replacement](members, children, space.rng, space.budget)
        mean = members.broken.mean(), members.loss.mean()
        self.stale = 0 if mean < self.mean else self.stale + 1
        self._members, self.mean = members, mean

    def _sample(self, count: int) -> np.ndarray:
        return self._model.sample(count, self._space.rng, self._space.budget)

    def _evaluated(self, draw: Draw) -> Generator[np.ndarray, Population, Population]:
        length, batches = max(1, _BATCH // max(1, len(self._space.sizes))), []
        for first in range(0, self._size, length):
            batches.append((yield draw(min(length, self._size - first))))
        return Population.join(batches)
