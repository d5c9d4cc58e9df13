"""Guarantee 8: what does not fit is refused with the figure, or done another way."""

import itertools
import re

import numpy as np
import pytest

import grayfactor as gf
from tests.contract.problems import bits, complete_graph

MEMORY_FIGURE = r"\d ?([KMGTPEZY]i?B|bytes)"


def few_large_domains():
    """Width 6 only, but 1.6e11 cells."""
    problem, pairs = gf.Problem(), list(itertools.combinations(range(7), 2))
    problem.add_variables(7, 40)
    problem.add_factors(pairs, np.random.default_rng(0).integers(100, size=(len(pairs), 40, 40)))
    return problem


TOO_WIDE = [pytest.param(lambda: complete_graph(40), id="complete_graph"), few_large_domains]


@pytest.mark.parametrize("make", TOO_WIDE)
def test_wide_problem_is_searched_or_refused_with_the_figure(solve, make):
    problem = make()
    try:
        result = solve(problem)
    except gf.LimitError as error:
        assert re.search(MEMORY_FIGURE, str(error))
    else:
        assert result.x is None or result.value == problem.evaluate(result.x)


@pytest.mark.parametrize("make", TOO_WIDE)
def test_exact_states_the_memory_it_would_need(make):
    with pytest.raises(gf.LimitError, match=MEMORY_FIGURE):
        gf.solve(make(), "exact")


def test_a_long_clause_is_never_a_table(solve):
    problem = bits(40)
    problem.add_clauses([range(1, 41)], 1)
    assert solve(problem, start=[0] * 40).value == 0


def test_auto_never_tabulates_a_wide_function():
    problem = bits(40)
    problem.add_factor(range(40), lambda *values: sum(values))
    assert gf.solve(problem, seed=0, max_evaluations=20_000, target=0).value == 0


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize(
    "edges",
    [
        np.column_stack([np.zeros(1000, int), np.arange(1, 1001)]),
        np.arange(99_999)[:, None] + [0, 1],
    ],
    ids=["star", "path"],
)
def test_a_large_tree_is_proved(method, edges):
    result = gf.solve(gf.Problem.from_maxcut(edges), method)
    assert (result.value, result.status) == (len(edges), "optimal")


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_long_chain_of_probabilities_does_not_underflow(method, tmp_path):
    count = 2000
    scopes = [f"1 {i}" for i in range(count)] + [f"2 {i} {i + 1}" for i in range(count - 1)]
    tables = ["2 0.1 0.2"] * count + ["4 0.3 0.1 0.1 0.3"] * (count - 1)
    path = tmp_path / "chain.uai"
    path.write_text(
        "\n".join([f"MARKOV {count}", "2 " * count, str(len(scopes)), *scopes, *tables])
    )
    result = gf.solve(gf.read(path), method)
    assert result.x.all()
    assert result.value == pytest.approx(-2443.175, abs=1e-3)
