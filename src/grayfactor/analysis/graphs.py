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


def empty_graph() -> "networkx.Graph[Any]":
    with needing_extra("report"):
        import networkx
    return networkx.Graph()


def interaction_graph(names: Sequence[Hashable], edges: np.ndarray) -> "networkx.Graph[Any]":
    graph = empty_graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((names[u], names[v]) for u, v in edges.tolist())
    return graph


def factor_graph(names: Sequence[Hashable], scopes: Ragged) -> "networkx.Graph[Any]":
    graph, factors = empty_graph(), list(map(Factor, range(scopes.rows)))
    graph.add_nodes_from(names, bipartite=0)
    graph.add_nodes_from(factors, bipartite=1)
    entries = zip(scopes.items.tolist(), scopes.owners.tolist(), strict=True)
    graph.add_edges_from((names[v], factors[factor]) for v, factor in entries)
    return graph
