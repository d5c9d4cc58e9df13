"""Hyperplane means, Walsh coefficients and interactions, in the user's own terms."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, overload

import numpy as np

from grayfactor.budget import Budget
from grayfactor.errors import InputError
from grayfactor.problem.objective import Objective
from grayfactor.problem.ragged import Ragged, row_sums, strides_of
from grayfactor.problem.rewrite import all_as_tables, distinct_scopes
from grayfactor.problem.variables import Variables
from grayfactor.problem.view import View
from grayfactor.structure.hyperplanes import Hyperplanes


class Interaction(NamedTuple):
    variables: tuple[Hashable, ...]
    strength: float  # the standard deviation that they add together, beyond all their subsets
    is_benign: bool


@dataclass(frozen=True, eq=False)
class Interactions:
    """A sequence of `Interaction`, held as arrays. The squares of the strengths add up to the
    variance of the objective over all points."""

    scopes: Ragged  # positions
    strengths: np.ndarray
    are_benign: np.ndarray
    variables: Variables

    def __repr__(self) -> str:
        return f"<{len(self):,} interactions>"

    def __len__(self) -> int:
        return len(self.strengths)

    @overload
    def __getitem__(self, index: int) -> Interaction: ...

    @overload
    def __getitem__(self, index: slice) -> list[Interaction]: ...

    def __getitem__(self, index: int | slice) -> Interaction | list[Interaction]:
        if isinstance(index, slice):
            return [self._at(row) for row in range(len(self))[index]]
        return self._at(range(len(self))[index])

    @property
    def orders(self) -> np.ndarray:
        return self.scopes.lengths

    @property
    def variance_shares(self) -> np.ndarray:
        """Of each interaction."""
        squares = (self.strengths / self.strengths.max(initial=0)) ** 2
        return squares / squares.sum()

    def _at(self, row: int) -> Interaction:
        names = tuple(self.variables.names[v] for v in sorted(self.scopes.row(row)))
        return Interaction(names, float(self.strengths[row]), bool(self.are_benign[row]))


class Means:
    """Averages over all points, constraints ignored. Scopes are lists of positions."""

    def __init__(self, objective: Objective) -> None:
        self.view, self._sizes = View(objective.without_constraints()), objective.sizes
        self.hyperplanes = Hyperplanes(self.view.network, Budget(), noise=self.view.noise)

    @property
    def overall(self) -> float:
        return self.view.origin + self.view.slope * self.hyperplanes.mean

    def table(self, scope: list[int]) -> np.ndarray:
        near, rows = self._around([scope])
        deviations = near.deviations(rows)[0]
        return (self.overall + self.view.slope * deviations).reshape(self._sizes[scope])

    def is_benign(self, scope: list[int]) -> bool:
        near, rows = self._around([scope])
        return bool(near.are_benign(rows)[0])

    def are_deceptive(self, scopes: Sequence[list[int]], x: np.ndarray) -> list[bool]:
        """For each scope, whether its best hyperplanes all miss the point."""
        near, rows = self._around(scopes)
        is_best, starts = near.best_cells(rows)
        given = Ragged.of(scopes)  # a variable with one value adds nothing to a cell's number
        cells = row_sums(given.starts, strides_of(given, self._sizes) * x[given.items])
        return (~is_best[starts[:-1] + cells]).tolist()

    def walsh(self) -> tuple[Ragged, np.ndarray]:
        """The scope and the weight of each term, from the constant up."""
        if not self.view.network.is_binary:
            raise InputError("Walsh coefficients are for bits; `interactions` takes any domains")
        spectrum = self._in_full.spectrum
        scopes = distinct_scopes(self._in_problem(spectrum.terms.scopes), len(self._sizes))
        order = np.lexsort((scopes.items[scopes.starts[:-1]], scopes.lengths))
        weights = np.append(self.overall, self.view.slope * spectrum.weights[order])
        return Ragged.join([Ragged.of([[]]), scopes.take(order)]), weights

    def interactions(self, variables: Variables) -> Interactions:
        scopes, strengths = self._in_full.spectrum.interactions()
        order = np.argsort(-strengths)
        are_benign = self._in_full.are_benign(scopes)[order]
        strengths = abs(self.view.slope) * strengths[order]
        return Interactions(self._in_problem(scopes.take(order)), strengths, are_benign, variables)

    @cached_property
    def _in_full(self) -> Hyperplanes:
        """With long clauses written out too: one of k literals has 2^k terms."""
        if self.hyperplanes.network.is_tables:
            return self.hyperplanes
        tables = all_as_tables(self.hyperplanes.network, "the Walsh transform", Budget())
        return Hyperplanes(tables, Budget(), noise=self.view.noise)

    def _around(self, scopes: Sequence[list[int]]) -> tuple[Hyperplanes, Ragged]:
        return self.hyperplanes.around(self.view.scopes(scopes))

    def _in_problem(self, scopes: Ragged) -> Ragged:
        return Ragged(scopes.starts, self.view.positions[scopes.items].astype(np.int32))
