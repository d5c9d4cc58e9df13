"""The default solver: reduce, then share the time among whichever tactics are paying."""

from grayfactor.inference.exact import solve_easy_components
from grayfactor.inference.reductions import reduce
from grayfactor.methods import tactics
from grayfactor.methods.evolve import Evolution
from grayfactor.methods.race import Tactic, race
from grayfactor.methods.weigh import weigh_clauses
from grayfactor.problem.rewrite import as_tables
from grayfactor.problem.subproblem import Subproblem
from grayfactor.run.search import Search

_EASY_CELLS = 2**10
_QUICK = 30_000  # a dense network of this size is reduced in no time, if seldom by much
_FEW_CELLS = 2**21


def auto(search: Search) -> None:
    network = search.network
    is_quadratic = len(network.weights) and network.cubes.scopes.lengths.max() <= 2
    if is_quadratic and not network.has_constraints:
        # A quadratic problem gains nothing from being written in clauses.
        search.narrow(Subproblem.whole(as_tables(network, 4, search.budget)))
    if not search.network.is_diffuse or search.network.size < _QUICK:
        search.narrow(reduce(search.network, search.budget))
        search.narrow(solve_easy_components(search.network, _EASY_CELLS, search.budget))
    search.in_parallel(lambda worker: race(worker, _portfolio(worker)))


def _portfolio(search: Search) -> dict[Tactic, float]:
    network = search.network
    chosen: dict[Tactic, float] = {}
    if not len(network.linear.lower):
        evolution = Evolution(search)
        chosen[evolution.deepen] = 1
        if network.is_diffuse and network.size >= _QUICK:
            return chosen
        if evolution.can_breed:
            chosen[evolution.breed] = 1
    chosen[tactics.move_blocks] = 0.03
    # Tactics on clauses need one for each cell, which large tables do not repay.
    has_few_cells = network.tables.cells.sum() <= max(_FEW_CELLS, 16 * network.size)
    clausal = len(network.linear.lower) > 0 or (has_few_cells and not network.is_tables)
    if clausal or (has_few_cells and network.has_constraints):
        chosen[weigh_clauses] = 1
    if search.worker == 0:
        chosen[tactics.prove_by_elimination] = 0.1
        if not clausal:
            # Message passing bounds frustrated bits poorly, and most other networks well.
            is_plain = network.is_binary and not network.has_constraints
            chosen[tactics.branch_and_bound] = 0.04 if is_plain else 0.5
        chosen[tactics.bound_by_cores if clausal else tactics.find_feasible] = 0.5
    return chosen
