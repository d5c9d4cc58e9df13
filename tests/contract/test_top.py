"""Every method can list several solutions."""

import itertools

import pytest

import grayfactor as gf
from tests.contract.problems import complete_graph, cubic, one_factor


def test_a_small_problem_is_listed_whole_and_in_order(solve):
    result = solve(one_factor(cubic), top=20)
    assert [solution.value for solution in result.solutions] == list(range(-1, 7))
    assert result.solutions[0].assignment == result.assignment == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("distance", [1, 10])
def test_listed_solutions_are_true_distinct_and_apart(solve, method, distance):
    problem = complete_graph(12 if method == "exact" else 40)
    distance = min(distance, 4) if method == "exact" else distance
    result = solve(problem, top=4, min_distance=distance, max_evaluations=6000)
    values = [solution.value for solution in result.solutions]
    assert (
        values == sorted(values, reverse=True) == [problem.evaluate(s.x) for s in result.solutions]
    )
    assert len(values) == 4
    assert result.solutions[0].x.tolist() == result.x.tolist()
    for first, second in itertools.combinations(result.solutions, 2):
        assert (first.x != second.x).sum() >= distance


@pytest.mark.parametrize("wrong", [{"top": 0}, {"top": 2.5}, {"top": 10**9}, {"min_distance": 0}])
def test_a_wrong_count_is_refused(wrong):
    with pytest.raises(gf.InputError, match="whole number"):
        gf.solve(one_factor(cubic), **wrong)
