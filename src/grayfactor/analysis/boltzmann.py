"""The Boltzmann distribution of a problem, exactly."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from grayfactor.budget import Budget, require_memory
from grayfactor.errors import InputError, LimitError
from grayfactor.inference.exact import plan_exactly
from grayfactor.inference.summation import Summed, sum_out
from grayfactor.methods.options import generator
from grayfactor.models.factorized import Factorized
from grayfactor.problem.builder import Scope
from grayfactor.problem.network import FORBIDDEN, CostTables, Network
from grayfactor.problem.rewrite import all_as_tables
from grayfactor.problem.variables import Variables
from grayfactor.problem.view import View
from grayfactor.structure.cells import literal_sums

_PURPOSE = "the Boltzmann distribution"
_BLUR = 1e-10  # of the temperature
_COLDEST = 1e250  # temperatures in a unit of cost


def is_blurred(view: View, temperature: float) -> bool:
    """Whether the rounding of the costs would show in the probabilities."""
    if not (isinstance(temperature, int | float | np.number) and temperature > 0):
        raise InputError(f"the temperature is a number above 0, not {temperature!r}")
    return view.noise * abs(view.slope) > _BLUR * temperature


class Boltzmann:
    """`p(x) = exp(-f(x) / T) / Z` when minimising, and `exp(f(x) / T) / Z` when maximising."""

    def __init__(self, view: View, variables: Variables, temperature: float) -> None:
        if is_blurred(view, temperature) or abs(view.slope) / temperature > _COLDEST:
            raise LimitError(f"at a temperature of {temperature:g}, the costs have too few digits")
        self._view, self._variables, self._beta = view, variables, abs(view.slope) / temperature
        self._network = network = all_as_tables(view.network, _PURPOSE, Budget())
        self._summed = self._sum(network)
        if network.constant == FORBIDDEN or self._summed.log_total == -math.inf:
            raise InputError("no point is feasible, so there is no distribution")
        least_loss = math.copysign(1, view.slope) * (view.origin + view.slope * network.constant)
        self.log_partition: float = self._summed.log_total - least_loss / temperature  # ln Z
        self._model = Factorized(self._summed.factorization, network.sizes)
        self._model.weigh(self._summed.conditionals)

    def probability(self, x: Any) -> float:
        return math.exp(self.log_probability(x))

    def log_probability(self, x: Any) -> float:
        score = self._network.score(self._variables.point(x)[self._view.positions])
        excess = score.cost - self._network.constant
        return -math.inf if score.broken else -self._beta * excess - self._summed.log_total

    @cached_property
    def marginals(self) -> dict[Hashable, np.ndarray]:
        """The probabilities of each variable's values."""
        network, scopes = self._network, self._summed.factorization.scopes
        sums = literal_sums(scopes, network.sizes, self._summed.starts, self._summed.joints)
        sums /= np.repeat(np.bincount(scopes.items, minlength=network.count), network.sizes)
        names, rows = self._variables.names, np.split(sums, network.literal_starts[1:-1])
        found = {names[v]: row for v, row in zip(self._view.positions, rows, strict=False)}
        return {name: found[name] if name in found else np.ones(1) for name in names}

    def marginal(self, scope: Scope) -> np.ndarray:
        """The joint probabilities of any scope, with the axes in its order."""
        positions = self._variables.distinct_scope(scope)
        rows, network = self._view.scopes([positions]), self._network
        joint = _marginal(self._summed, rows.items.tolist(), network.sizes)
        if joint is None:  # a factor of zeros brings the variables into one clique
            cells = math.prod(network.sizes[rows.items].tolist())
            require_memory(8 * cells, "that marginal")
            zeros = CostTables.of(rows, np.array([cells]), np.zeros(cells, np.int64))
            wider = self._sum(replace(network, tables=CostTables.join(network.tables, zeros)))
            joint = _marginal(wider, rows.items.tolist(), network.sizes)
        assert joint is not None
        return joint.reshape(self._variables.sizes[positions])

    def sample(self, count: int, seed: int | None = None) -> np.ndarray:
        """Independent, exact draws: a row of value indices each."""
        if not isinstance(count, int | np.integer) or count < 0:
            raise InputError(f"the count is a whole number from 0, not {count!r}")
        require_memory(12 * count * len(self._variables), "the sample")
        points = np.zeros((count, len(self._variables)), np.int64)
        drawn = self._model.sample(count, generator(seed), Budget())
        points[:, self._view.positions] = drawn
        return points

    def _sum(self, network: Network) -> Summed:
        tables, order = plan_exactly(network, _PURPOSE, np.random.default_rng(0), Budget())
        return sum_out(tables, order, self._beta)


def _marginal(summed: Summed, scope: list[int], sizes: np.ndarray) -> np.ndarray | None:
    """From the factor that draws the last of the scope, if that one holds it all."""
    if not scope:
        return np.ones(())
    given, new = summed.factorization
    last = int(np.flatnonzero(np.isin(new.items, scope))[-1])
    axes = [*given.row(last).tolist(), int(new.items[last])]
    if not set(scope) <= set(axes):
        return None
    joint = summed.joints[summed.starts[last] : summed.starts[last + 1]].reshape(sizes[axes])
    return np.einsum(joint, range(len(axes)), [axes.index(v) for v in scope]).copy()
