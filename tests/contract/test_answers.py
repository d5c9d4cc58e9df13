"""Guarantees 1 to 3: the value is the assignment's, claims are proved, constraints hold."""

import math
from decimal import Decimal

import numpy as np
import pytest

import grayfactor as gf
from tests.contract.problems import bits, complete_graph, cubic, one_factor, spin_glass
from tests.random_problems import brute_force, random_problem


@pytest.mark.parametrize("seed", range(40))
def test_every_claim_agrees_with_enumeration(solve, seed):
    problem, oracle = random_problem(np.random.default_rng(seed), max_variables=5)
    optimum = brute_force(problem, oracle)
    result = solve(problem, seed=seed, workers=1 + seed % 2, max_evaluations=300)
    if result.x is None:
        assert result.status in (["unknown", "infeasible"] if optimum is None else ["unknown"])
        assert (result.value, result.assignment) == (None, None)
    else:
        assert result.status in ("optimal", "feasible")
        assert result.value == oracle(result.x) == problem.evaluate(result.assignment)
    if result.status == "optimal":
        assert result.value == pytest.approx(optimum, abs=1e-9)
    if result.bound is not None and optimum is not None:
        assert (result.bound - optimum) * (1 if problem.sense == "min" else -1) <= 1e-9


def test_value_is_that_of_the_assignment_at_every_budget(solve):
    for budget in range(1, 51):
        result = solve(one_factor(cubic), max_evaluations=budget)
        assert result.evaluations <= budget
        assert result.value == (None if result.x is None else cubic(*result.x))


def test_result_is_the_best_that_was_announced(solve):
    problem, announced = spin_glass(6, 6), []
    result = solve(problem, callback=lambda progress: announced.append(progress))
    found = [progress for progress in announced if progress.x is not None]
    values = [problem.evaluate(progress.x) for progress in found]
    assert values == [progress.value for progress in found] == sorted(values)
    assert result.value == values[-1]


def test_a_start_is_never_made_worse(solve):
    problem = spin_glass(6, 6)
    best = gf.solve(problem, "exact")
    for budget in (1, 100):
        assert solve(problem, start=best.x, max_evaluations=budget).value == best.value


def test_integers_that_are_equal_as_floats_are_told_apart(solve):
    problem = bits(1)
    problem.add_clauses([[1], [-1]], [2**53, 2**53 + 1])
    result = solve(problem, start=[1])
    assert (result.value, type(result.value), result.x.tolist()) == (2**53, int, [0])


def test_a_total_past_64_bits_is_exact_or_refused(solve):
    problem = bits(1)
    problem.add_clauses([[1]] * 4 + [[-1]], [2**61] * 4 + [math.inf])
    try:
        value = solve(problem).value
    except gf.LimitError:
        return
    assert value == 2**63


def test_fixed_decimals_are_exact(solve):
    problem = bits(2)
    problem.add_factor([0], [Decimal("0.1"), Decimal("0.100000000000001")])
    problem.add_factor([1], [Decimal("1000"), Decimal("0.2")])
    assert solve(problem, start=[1, 0]).value == 0.3


def test_a_huge_cost_does_not_swallow_a_small_one(solve):
    problem = bits("ab")
    problem.add_factor(["a"], [0, 1e16])
    problem.add_factor(["b"], [0.5, 0.25])
    result = solve(problem, start=[1, 0])
    assert (result.value, result.x.tolist()) == (0.25, [0, 1])


def test_tied_optima_are_not_mixed(solve):
    problem = bits(2)
    problem.add_factor([0, 1], [[1, 0], [0, 1]])
    result = solve(problem)
    assert (result.value, sorted(result.x)) == (0, [0, 1])


def test_a_cubic_term_needs_no_helper_variables(solve):
    result = solve(one_factor(lambda a, b, c: a + b + c - 100 * a * b * c))
    assert (result.value, result.assignment) == (-97, {"a": 1, "b": 1, "c": 1})


def test_cost_zero_is_not_taken_for_optimal(solve):
    problem = bits(1)
    problem.add_clauses([[1], [1]], [-2, 1])
    result = solve(problem, start=[1])
    assert (result.value, result.x.tolist()) == (-1, [0])


def test_hard_clauses_outrank_any_weight(solve):
    problem = bits(2)
    problem.add_clauses([[1, 2], [-1, -2]])
    problem.add_clauses([[1], [2]], [1_000_000, 999_999])
    result = solve(problem, start=[1, 1])
    assert (result.value, result.x.tolist()) == (999_999, [1, 0])


def test_a_contradiction_has_no_answer_even_from_a_start(solve):
    problem = bits(1)
    problem.add_clauses([[1], [-1]])
    result = solve(problem, start=[0])
    assert result.status in ("infeasible", "unknown")
    assert (result.value, result.x) == (None, None)
    assert result.bound is None or not math.isnan(result.bound)


def test_auto_moves_tied_variables_together():
    problem = gf.Problem()
    problem.add_variables("xy", 4)
    problem.add_constraint(["x", "y"], lambda x, y: abs(x - y) == 2)
    problem.add_factor(["x"], lambda x: 3 - x)
    assert gf.solve(problem, start={"x": 0, "y": 2}).assignment == {"x": 3, "y": 1}


def test_auto_answers_what_it_cannot_prove():
    result = gf.solve(complete_graph(40), target=400, seed=0)
    assert (result.value, result.status) == (400, "feasible")


def test_fixed_and_unused_variables_are_reported(solve):
    problem = gf.Problem()
    problem.add_variable("a", ["only"])
    problem.add_variable("b", [1, 2, 3])
    problem.add_variable("c")
    problem.add_factor(["b"], lambda b: b)
    result = solve(problem)
    assert result.value == 1
    assert result.assignment in ({"a": "only", "b": 1, "c": c} for c in (0, 1))


def test_fixed_and_unused_variables_survive_a_file(tmp_path):
    problem = gf.Problem()
    problem.add_variable("a", ["only"])
    problem.add_variable("b", ["one", "two", "three"])
    problem.add_variable("c")
    problem.add_factor(["b"], [1, 2, 3])
    gf.write(problem, tmp_path / "saved.cfn")
    result = gf.solve(gf.read(tmp_path / "saved.cfn"))
    assert result.value == 1
    assert result.assignment in ({"a": "only", "b": "one", "c": c} for c in (0, 1))


def test_names_need_not_be_sortable_and_keep_their_order(solve):
    names = [("a", 1), "x10", "x2", 0]
    problem = bits(names)
    for name, slope in zip(names, [-1, 1, -1, 1], strict=True):
        problem.add_factor([name], [0, slope])
    result = solve(problem)
    assert (result.value, result.x.tolist(), list(result.assignment)) == (-2, [1, 0, 1, 0], names)


def test_a_variable_twice_in_a_scope_takes_one_value(solve):
    problem = bits("x")
    problem.add_factor(["x", "x"], [[2, -9], [-9, 1]])
    assert solve(problem).value == 1
    assert solve(gf.Problem.from_maxcut([(0, 0), (0, 1)], [9, 3])).value == 3
