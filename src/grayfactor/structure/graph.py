"""Walks over the factor graph: edges, components, sweeps and colourings."""

from typing import NamedTuple

import numpy as np

from grayfactor.budget import require_memory
from grayfactor.jit import kernel
from grayfactor.problem.network import occurrences
from grayfactor.problem.ragged import Ragged, runs
from grayfactor.problem.rewrite import distinct


class Sweep(NamedTuple):
    """A breadth-first walk of every component."""

    order: np.ndarray
    depth: np.ndarray  # of each variable
    component: np.ndarray  # of each variable, numbered in the order met


def pair_count(scopes: Ragged) -> int:
    """Of variables that share a scope, counted once for each scope."""
    return int(scopes.lengths @ (scopes.lengths - 1)) // 2


def edge_codes(scopes: Ragged, count: int) -> np.ndarray:
    """The interaction graph's edges `u < v`, as `u * count + v` in rising order."""
    require_memory(48 * pair_count(scopes), "listing the edges of the interaction graph")
    entry = np.arange(len(scopes.items))
    later = np.repeat(scopes.starts[1:], scopes.lengths) - entry - 1
    u, v = np.repeat(scopes.items, later), scopes.items[runs(entry + 1, later)]
    return distinct(np.minimum(u, v) * np.int64(count) + np.maximum(u, v))


def fronts(scopes: Ragged, order: np.ndarray) -> np.ndarray:
    """After each step of an order: how many later variables share a scope with one that is past.

    No table left by eliminating in that order is wider.
    """
    count = len(order)
    place = np.empty(count, np.int64)
    place[order] = np.arange(count)
    first = np.full(scopes.rows, count)
    np.minimum.at(first, scopes.owners, place[scopes.items])
    touched = place.copy()
    np.minimum.at(touched, scopes.items, first[scopes.owners])
    return np.cumsum(np.bincount(touched, minlength=count) - 1)


def sweep(scopes: Ragged, roots: np.ndarray) -> Sweep:
    """Walk each component from the first of its variables in `roots`, which lists them all."""
    return _sweep(scopes, occurrences(scopes, len(roots)), roots.astype(np.int32))


def sweep_from_rim(scopes: Ragged, count: int, rng: np.random.Generator) -> Sweep:
    """Walk each component from a far end, which keeps the front short on a long lattice."""
    walk = sweep(scopes, rng.permutation(count))
    for _ in range(2):
        walk = sweep(scopes, walk.order[::-1])
    return walk


def straightened(scopes: Ragged, place: np.ndarray, rounds: int) -> np.ndarray:
    """Average each variable's place with its neighbours', which turns a slanting or ragged front
    into a short, straight one. The limit is the graph's Fiedler vector."""
    return _straighten(scopes, place.astype(np.float64), rounds)


@kernel
def _straighten(scopes: Ragged, place: np.ndarray, rounds: int) -> np.ndarray:
    sums, degree = np.zeros(len(place), np.float64), np.zeros(len(place), np.float64)
    for v in scopes.items:
        degree[v] += 1
    for _ in range(rounds):
        for factor in range(len(scopes.starts) - 1):
            begin, end, mean = scopes.starts[factor], scopes.starts[factor + 1], 0.0
            for k in range(begin, end):
                mean += place[scopes.items[k]] / (end - begin)
            for k in range(begin, end):
                sums[scopes.items[k]] += mean
        for v in range(len(place)):
            place[v], sums[v] = sums[v] / degree[v] if degree[v] else place[v], 0
    return place


@kernel
def _sweep(scopes: Ragged, factors: Ragged, roots: np.ndarray) -> Sweep:
    count = len(roots)
    order, depth = np.zeros(count, np.int32), np.zeros(count, np.int32)
    component, walked = np.zeros(count, np.int32), np.zeros(len(scopes.starts), np.int32)
    met = done = components = 0
    for root in roots:
        if depth[root]:
            continue
        order[met], depth[root] = root, 1
        met += 1
        while done < met:
            v = order[done]
            component[v] = components
            done += 1
            for at in range(factors.starts[v], factors.starts[v + 1]):
                factor = factors.items[at]
                if walked[factor]:
                    continue
                walked[factor] = 1
                for k in range(scopes.starts[factor], scopes.starts[factor + 1]):
                    if not depth[scopes.items[k]]:
                        order[met], depth[scopes.items[k]] = scopes.items[k], depth[v] + 1
                        met += 1
        components += 1
    return Sweep(order, depth, component)


def colouring(scopes: Ragged, count: int) -> np.ndarray:
    """Greedy colours, up to 63, which differ within a factor wherever there are enough."""
    return _colour(occurrences(scopes, count), scopes.rows)


@kernel
def _colour(factors: Ragged, factor_count: int) -> np.ndarray:
    colours, used = np.zeros(len(factors.starts) - 1, np.int32), np.zeros(factor_count, np.int64)
    for v in range(len(colours)):
        taken = colour = 0
        for at in range(factors.starts[v], factors.starts[v + 1]):
            taken |= used[factors.items[at]]
        while colour < 62 and taken >> colour & 1:
            colour += 1
        colours[v] = colour
        for at in range(factors.starts[v], factors.starts[v + 1]):
            used[factors.items[at]] |= 1 << colour
    return colours
