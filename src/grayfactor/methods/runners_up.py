"""Fill a shortlist, once a method has found the best point that it can."""

from dataclasses import replace
from itertools import islice

import numpy as np

from grayfactor.budget import memory_allowed
from grayfactor.inference.exact import improve_exactly, narrow_part, order_search
from grayfactor.inference.ranking import ranked_points
from grayfactor.methods.tactics import WIDEST_FACTOR
from grayfactor.problem.network import FORBIDDEN, CostTables, Network
from grayfactor.problem.ragged import Ragged
from grayfactor.problem.rewrite import as_tables
from grayfactor.problem.subproblem import tidy
from grayfactor.run.shortlist import Listing

_ORDER_TRIES = 6
_BLOCK_CELLS = 256
_MOST_LITERALS = 2**25  # of all the points ranked, which are kept
_WORK_A_CELL = 40  # with room to spare


def list_runners_up(listing: Listing) -> None:
    """Improve the list until the budget ends, or return when it is proved to be the best."""
    repulsion = 1.0
    if listing.shortlist.distance > 1:  # ranking may not get past the points near the best
        for _ in range(min(3 * listing.shortlist.length, 100)):
            repulsion = _step_away(listing, repulsion)
    if _rank_all(listing):
        return
    while True:
        if listing.shortlist.distance > 1:
            repulsion = _step_away(listing, repulsion)
        else:
            _rank_a_block(listing)


def _rank_all(listing: Listing) -> bool:
    """Offer the points in order, if the width allows. Returns whether that settled the list."""
    budget = listing.budget
    tables = as_tables(listing.network, WIDEST_FACTOR, budget)
    room = min(memory_allowed() / 40, max(budget.remaining() / _WORK_A_CELL, 2**12))
    # Constraints too wide for a table are left out here, and checked on each point.
    relaxed = tables.only_tables()
    orders = order_search(relaxed.scopes, relaxed.sizes, room, listing.rng, budget)
    *_, order = islice(orders, _ORDER_TRIES)
    if order is None or order.cells > room or (np.abs(tables.weights) != FORBIDDEN).any():
        return False
    most = listing.shortlist.length + _MOST_LITERALS // (100 + tables.literal_starts[-1])
    for ranked, x in enumerate(ranked_points(relaxed, order, budget)):
        if ranked > most:
            return False
        if not tables.score(x).broken:
            outcome = listing.offer(x)
            if outcome is None or not listing.shortlist.has_room_for(outcome.loss):
                break
    return True


def _rank_a_block(listing: Listing) -> None:
    """Offer the best points that differ from a listed one only on a set of low width."""
    shortlist, budget = listing.shortlist, listing.budget
    part, order = narrow_part(listing.network, _listed(listing), _BLOCK_CELLS, listing.rng, budget)
    for y in islice(ranked_points(part.network, order, budget), shortlist.length):
        outcome = listing.offer(part.lift(y))
        if outcome is None or not shortlist.has_room_for(outcome.loss):
            break


def _step_away(listing: Listing, repulsion: float) -> float:
    """Search with a price on agreeing with the listed points (Batra and others, 2012).

    Returns the next price: higher if the point found was still too near.
    """
    network, rng, budget = listing.network, listing.rng, listing.budget
    entries = listing.shortlist.entries
    better = [listing.project(entry.x) for entry in entries[: 1 + rng.integers(len(entries) or 1)]]
    budget.spend(30 * len(better) * network.count)
    agreement = np.zeros(network.literal_starts[-1])
    for x in better:
        agreement[network.literal_starts[:-1] + x] += 1
    prices = repulsion * agreement * rng.uniform(0.5, 1.5, len(agreement))
    priced = tidy(_with_prices(network, prices), budget).network
    x = _listed(listing)
    for _ in range(2):
        x = improve_exactly(priced, x, _BLOCK_CELLS, rng, budget)[0]
    listing.offer(x)
    is_near = any(np.count_nonzero(x != other) < listing.shortlist.distance for other in better)
    return float(np.clip(repulsion * (4 if is_near else 0.4), 0.5, 2.0**62))


def _with_prices(network: Network, prices: np.ndarray) -> Network:
    costs = np.minimum(prices, 2**61 // (network.count + 1)).astype(np.int64)
    unaries = CostTables.of(Ragged.of(np.arange(network.count)[:, None]), network.sizes, costs)
    return replace(network, tables=CostTables.join(network.tables, unaries))


def _listed(listing: Listing) -> np.ndarray:
    """A listed point, more often a good one."""
    entries = listing.shortlist.entries
    if not entries:
        return listing.network.random_point(listing.rng)
    return listing.project(entries[int(len(entries) * listing.rng.random() ** 3)].x)
