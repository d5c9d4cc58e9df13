"""The default solver: reduce, then share the time among whichever tactics are paying."""

import os
from contextlib import suppress
from dataclasses import dataclass

from grayfactor.budget import Steps
from grayfactor.errors import LimitError
from grayfactor.inference.exact import solve_easy_components
from grayfactor.inference.reductions import reduce
from grayfactor.methods import tactics
from grayfactor.methods.evolve import evolve
from grayfactor.problem.rewrite import as_tables
from grayfactor.run.search import Search

_EASY_CELLS = 2**10


@dataclass
class _Tactic:
    steps: Steps[None]
    share: float
    debt: float = 0.0
    credit: float = 0.0


def auto(search: Search) -> None:
    search.narrow(reduce(search.network, search.budget))
    search.narrow(solve_easy_components(search.network, _EASY_CELLS, search.budget))
    search.in_parallel(_interleave)


def _portfolio(search: Search, worker: int) -> list[_Tactic]:
    network = search.network
    if only := os.environ.get("ONLY"):
        return [
            _Tactic(evolve(search) if n == "evolve" else getattr(tactics, n)(search), 1)
            for n in only.split(",")
        ]
    chosen = []
    if not len(network.linear.lower):
        chosen.append(_Tactic(evolve(search), 1))
    chosen.append(_Tactic(tactics.move_blocks(search), 0.1))
    clausal = len(network.weights) + len(network.linear.lower) > 0
    if clausal or network.has_constraints:
        chosen.append(_Tactic(tactics.weigh_clauses(search), 1))
    if worker == 0:
        chosen.append(_Tactic(tactics.prove_by_elimination(search), 0.3))
        chosen.append(
            _Tactic(tactics.bound_by_cores(search) if clausal else tactics.find_feasible(search), 1)
        )
    return chosen


def _interleave(search: Search, worker: int) -> None:
    portfolio, budget = _portfolio(search, worker), search.budget
    while portfolio:
        tactic = min(portfolio, key=lambda t: t.debt)
        before = budget.work
        try:
            next(tactic.steps)
        except (StopIteration, LimitError):
            portfolio.remove(tactic)
        tactic.debt += (budget.work - before) / tactic.share
