"""The two graphs of a problem, for networkx."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from grayfactor.errors import needing_extra
from grayfactor.problem.ragged import Ragged

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True)
class Factor:
    """A node of the factor graph, which no variable's name can be mistaken for."""

    index: int


@dataclass(frozen=True)
class Unnamed:
    """The node of a variable that is named None, since networkx allows no such node."""


def empty_graph() -> "networkx.Graph[Any]":
    with needing_extra("report"):
        import networkx
    return networkx.Graph()


def interaction_graph(names: Sequence[Hashable], edges: np.ndarray) -> "networkx.Graph[Any]":
    graph, nodes = empty_graph(), _nodes(names)
    graph.add_nodes_from(nodes)
    graph.add_edges_from((nodes[u], nodes[v]) for u, v in zip(*edges.T.tolist(), strict=True))
    return graph


def factor_graph(names: Sequence[Hashable], scopes: Ragged) -> "networkx.Graph[Any]":
    graph, nodes, factors = empty_graph(), _nodes(names), list(map(Factor, range(scopes.rows)))
    graph.add_nodes_from(nodes, bipartite=0)
    graph.add_nodes_from(factors, bipartite=1)
    entries = zip(scopes.items.tolist(), scopes.owners.tolist(), strict=True)
    graph.add_edges_from((nodes[v], factors[factor]) for v, factor in entries)
    return graph


def _nodes(names: Sequence[Hashable]) -> list[Hashable]:
    return [Unnamed() if name is None else name for name in names]
