"""Graphs, widths, junction trees and factorizations."""

import itertools
from functools import cache

import networkx as nx
import numpy as np
import pytest

import grayfactor as gf
from grayfactor import landscapes
from grayfactor.analysis import Factor, Unnamed
from tests.analysis.problems import all_values
from tests.networks import seeded


def on_scopes(count, scopes):
    problem = gf.Problem()
    problem.add_variables(count)
    for scope in scopes:
        problem.add_factor(scope, np.arange(2 ** len(scope)).reshape([2] * len(scope)) ** 2)
    return problem


def random_scopes(rng, count=9):
    lengths = rng.integers(1, 4, rng.integers(16))
    return [rng.choice(count, length, replace=False).tolist() for length in lengths]


def treewidth(graph):
    @cache
    def least(gone):
        def width(v):
            reached = nx.node_connected_component(graph.subgraph(gone), v)
            return len(nx.node_boundary(graph, reached))

        return min((max(width(v), least(gone - {v})) for v in gone), default=0)

    return least(frozenset(graph))


@seeded(30)
def test_graphs_and_components(rng):
    scopes = random_scopes(rng)
    analysis = gf.analyze(on_scopes(9, scopes))
    graph, factors = analysis.interaction_graph(), analysis.factor_graph()
    pairs = {frozenset(pair) for scope in scopes for pair in itertools.combinations(scope, 2)}
    assert set(map(frozenset, graph.edges)) == pairs
    assert [set(factors[Factor(i)]) for i in range(len(scopes))] == list(map(set, scopes))
    assert set(map(frozenset, analysis.components)) == set(
        map(frozenset, nx.connected_components(graph))
    )


def test_a_variable_named_none_has_a_node():
    problem = gf.Problem()
    problem.add_variables([None, "a"])
    problem.add_factor([None, "a"], np.eye(2))
    analysis = gf.analyze(problem)
    assert list(analysis.interaction_graph().edges) == [(Unnamed(), "a")]
    assert set(analysis.factor_graph()[Factor(0)]) == {Unnamed(), "a"}
    assert list(analysis.junction_tree.graph()) == [(None, "a")]


@seeded(20)
def test_bounds_hold_the_treewidth_whatever_the_cap(rng):
    problem = on_scopes(7, random_scopes(rng, 7))
    width = treewidth(gf.analyze(problem).interaction_graph())
    for cap in (1, 2, 3, 40):
        analysis = gf.analyze(problem, cap)
        assert analysis.treewidth.lower <= width <= analysis.treewidth.upper
        assert analysis.junction_tree is None or width <= analysis.junction_tree.width <= cap
    assert analysis.treewidth.upper == width


@seeded()
def test_junction_tree_has_the_cliques_of_a_chordal_cover(rng):
    analysis = gf.analyze(on_scopes(9, random_scopes(rng)))
    for tree in (analysis.junction_tree, analysis.triangulate(rng.permutation(9)[:6].tolist())):
        graph, joined = analysis.interaction_graph(), tree.graph()
        assert not any(graph.has_edge(*edge) for edge in tree.fill_edges)
        graph.add_edges_from(tree.fill_edges)
        assert nx.is_chordal(graph)
        assert sorted(tree.cliques) == sorted(tuple(sorted(c)) for c in nx.find_cliques(graph))
        assert nx.is_forest(joined)
        assert all(nx.is_connected(joined.subgraph(c for c in joined if v in c)) for v in graph)
        assert analysis.check_factorization(tree.cliques).is_exact


def test_a_grid_is_swept_and_a_wide_one_gets_bounds_only():
    narrow = gf.analyze(landscapes.spin_glass((12, 40), shuffle=True))
    assert narrow.treewidth.upper == narrow.junction_tree.width == 12
    assert 2**12 < narrow.exact_cost.bytes < 2**24
    wide = gf.analyze(landscapes.spin_glass((60, 60), shuffle=True))
    assert (wide.junction_tree, wide.exact_cost) == (None, None)
    assert wide.treewidth.lower >= 3
    assert 60 <= wide.treewidth.upper <= 62


def test_a_long_constraint_is_never_a_graph():
    problem = gf.Problem()
    problem.add_variables(100_000)
    problem.add_clauses([range(1, 100_001)])
    assert gf.analyze(problem).treewidth == (99_999, 99_999)


@pytest.mark.parametrize(
    ("factors", "is_valid", "is_exact", "cause"),
    [
        ([[0, 1, 2], [0, 2, 3]], True, True, "running intersection"),
        ([[0, 1], [1, 2], [2, 3]], True, False, "definition set 0, 3"),
        ([[0, 1], [1, 2], [2, 3], [3, 0]], False, False, "factor 4 draws no new"),
        ([[0, 1], [1, 2], [0, 2, 3]], False, False, "factor 3 is given 0, 2"),
        ([[0, 1, 2]], False, False, "no factor draws 3"),
    ],
)
def test_factorizations_of_a_ring(factors, is_valid, is_exact, cause):
    found = gf.analyze(on_scopes(4, [[0, 1], [1, 2], [2, 3], [3, 0]])).check_factorization(factors)
    assert (bool(found), found.is_exact) == (is_valid, is_exact)
    assert cause in found.reason


@seeded(200)
def test_factorizations_follow_their_definition(rng):
    scopes = random_scopes(rng, 4)[:3]
    factors = [rng.integers(4, size=rng.integers(6)).tolist() for _ in range(rng.integers(4))]
    sets, drawn, is_valid = list(map(set, factors)), set(), True
    for place, factor in enumerate(sets):
        is_given_by_one = any(factor & drawn <= earlier for earlier in [set(), *sets[:place]])
        is_valid &= is_given_by_one and not factor <= drawn
        drawn |= factor
    is_valid &= len(drawn) == 4
    is_exact = is_valid and all(any(set(scope) <= factor for factor in sets) for scope in scopes)
    found = gf.analyze(on_scopes(4, scopes)).check_factorization(factors)
    assert (found.is_valid, found.is_exact) == (is_valid, is_exact)


@pytest.mark.parametrize(("n", "k"), [(9, 2), (10, 1), (8, 3), (4, 2), (5, 0)])
def test_a_cyclic_landscape_becomes_an_acyclic_one(n, k):
    ring = landscapes.nk(n, k, adjacent=True, seed=n)
    row, length = gf.analyze(ring).acyclic(), min(n, 2 * k + 1)
    scopes = row.objective.scopes
    assert [scopes.row(i).tolist() for i in range(scopes.rows)] == [
        list(range(first, first + length)) for first in range(n - length + 1)
    ]
    assert np.array_equal(all_values(ring).transpose(row.variables.names), all_values(row))


def test_only_an_adjacent_landscape_is_folded():
    with pytest.raises(gf.InputError, match="adjacent"):
        gf.analyze(landscapes.nk(50, 2)).acyclic()


def test_hubs():
    assert gf.analyze(on_scopes(40, [[7, v] for v in range(8, 40)])).hubs == {7: 32}


@pytest.mark.parametrize(
    ("name", "has_factor", "box"),
    [
        ("White-White", True, None),
        ("White-Gray", True, {"scopes": [[1, 2]], "complete": True}),
        ("White-Black", False, {"scopes": [[1, 2]], "complete": True}),
        ("Gray-White", True, {}),
        ("Gray-Gray", True, {"scopes": [[1, 2]]}),
        ("Gray-Black", False, {"scopes": [[1, 2]]}),
        ("Black-Black", False, {}),
    ],
)
@pytest.mark.parametrize("has_constraint", [False, True])
def test_the_seven_classes(name, has_factor, box, has_constraint):
    problem = on_scopes(3, [[0, 1]] * has_factor)
    if has_constraint:
        problem.add_clauses([[1, 2]])
    if box is not None:
        problem.add_black_box(sum, **box)
    assert gf.analyze(problem).problem_class == problem.problem_class == name


def test_an_analysis_keeps_the_problem_as_it_stood():
    problem = on_scopes(3, [[0, 1]])
    analysis = gf.analyze(problem)
    problem.add_variable("late")
    problem.add_factor([2, "late"], np.eye(2))
    assert analysis.components == [(0, 1), (2,)]
