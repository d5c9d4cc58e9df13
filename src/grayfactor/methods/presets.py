"""Methods that are one tactic each."""

from itertools import count

from grayfactor.budget import finish, require_memory
from grayfactor.errors import InputError, LimitError
from grayfactor.inference.elimination import memory_needed
from grayfactor.inference.exact import order_search
from grayfactor.inference.reductions import reduce
from grayfactor.methods.race import race
from grayfactor.methods.tactics import WIDEST_FACTOR, eliminate_all, weigh_clauses
from grayfactor.operators.annealing.annealer import Annealer, least_penalty
from grayfactor.problem.rewrite import as_tables, distinct_scopes, log_cells
from grayfactor.run.search import Search

_HOPELESS = 2.0**60  # cells of one table; orders are not followed past it


def exact(search: Search) -> None:
    """Search over orders for a tenth of the time that the best would take, then eliminate."""
    budget = search.budget
    search.narrow(reduce(search.network, budget))
    network = search.network
    bits = log_cells(distinct_scopes(network.scopes, network.count), network.sizes)
    require_memory(8 * 2 ** min(bits.max(initial=0), 900), "solving exactly")
    tables, before = as_tables(network, _HOPELESS, budget), budget.work
    for tries, order in enumerate(order_search(tables, _HOPELESS, search.rng, budget), 1):
        spent = budget.work - before
        if order is None and tries >= 3:
            raise LimitError(f"solving exactly needs more than {_HOPELESS / 1e9:.2g} GB of memory")
        if order and (order.work < 10 * spent or (tries >= 3 and spent > 2e8)):
            require_memory(memory_needed(order), "solving exactly")
            return finish(eliminate_all(search, tables, order))
    return None


def anneal(search: Search, sweeps: int) -> None:
    """Runs of `sweeps` sweeps or, at 0, runs that double in length while there is time."""
    network = as_tables(search.network, 16, search.budget)
    if len(network.linear.lower):
        network = as_tables(network, WIDEST_FACTOR, search.budget)
    if len(network.linear.lower):
        raise InputError("'anneal' cannot take long linear constraints; use 'auto'")

    def job(search: Search) -> None:
        budget, rng = search.budget, search.rng
        annealer = Annealer(network, least_penalty(network), rng, budget)
        search.offer(search.judge(annealer.first[0]))
        for run in count():
            affordable = 0.8 * budget.remaining() / annealer.work
            length = sweeps or int(max(8, min(16 << min(run, 18), affordable)))
            samples = finish(annealer.run(length, rng, budget, selective=True))
            point = min((search.judge(samples[rank]) for rank in range(4)), key=lambda p: p.score)
            search.offer(point)
            if point.score.broken and run < 20:
                annealer = Annealer(network, 2 * annealer.penalty, rng, budget)

    search.in_parallel(job)


def clause_weighting(search: Search) -> None:
    search.in_parallel(lambda worker: race(worker, {weigh_clauses: 1}))
