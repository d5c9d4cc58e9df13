"""The one-line constraints, and changing a problem, against their definitions."""

import math

import numpy as np
import pytest

import grayfactor as gf
from tests.networks import seeded
from tests.random_problems import all_points


def feasible(problem):
    assignments = (problem.variables.assignment(np.array(x)) for x in all_points(problem))
    return [tuple(a.values()) for a in assignments if math.isfinite(problem.evaluate(a))]


def mixed_domains(rng):
    problem = gf.Problem()
    for name in range(rng.integers(1, 5)):
        problem.add_variable(name, rng.permutation(4)[: rng.integers(1, 5)])
    return problem, feasible(problem)


@seeded()
def test_all_different_compares_labels(rng):
    problem, points = mixed_domains(rng)
    exempt = rng.permutation(4)[: rng.integers(2)].tolist()
    problem.add_all_different(problem.variables.names, exempt)
    counted = ([label for label in x if label not in exempt] for x in points)
    expected = [
        x for x, labels in zip(points, counted, strict=True) if len(set(labels)) == len(labels)
    ]
    assert feasible(problem) == expected


@seeded()
def test_unitation_and_knapsack(rng):
    problem, points = mixed_domains(rng)
    names, label = problem.variables.names, points[0][0]
    least, most, weights = rng.integers(2), rng.integers(4), rng.integers(-3, 9, len(names))
    problem.add_unitation(names, least, most, value=label)
    problem.add_knapsack(dict(zip(names, weights, strict=True)), 12)
    expected = [x for x in points if least <= x.count(label) <= most and weights @ x <= 12]
    assert feasible(problem) == expected


def test_wide_constraints_make_no_table():
    problem = gf.Problem()
    slots = problem.add_variables(300, 300)
    problem.add_all_different(slots)
    problem.add_unitation(slots, 1, 1, value=7)
    assert not len(problem.objective.tables.cells)
    assert problem.evaluate(np.arange(300)) == 0
    assert problem.evaluate(np.arange(300) // 2) == math.inf


def test_values_are_fixed_forbidden_and_freed():
    problem = gf.Problem("max")
    problem.add_variables("ab", ["red", "green", "blue"])
    pins = problem.fix({"a": "red", "b": "blue"})
    problem.forbid({"a": "green", "b": ["red"]}, name="closed")
    assert feasible(problem) == [("red", "blue")]
    problem.remove(pins[1])
    assert feasible(problem) == [("red", "green"), ("red", "blue")]
    problem.remove("closed")
    problem.remove(pins)
    assert len(feasible(problem)) == 9
    assert not problem.objective.has_constraints


@pytest.mark.parametrize(("sense", "sign"), [("min", 1), ("max", -1)])
def test_each_move_makes_the_objective_worse(sense, sign):
    problem = gf.Problem(sense)
    problem.add_variables("abc", 3)
    before = gf.solve(problem, start=[0, 1, 2])
    problem.add_variable("new")
    moves = problem.add_move_cost(before, 5)
    assert [sign * problem.evaluate(x) for x in ([0, 1, 2, 1], [1, 1, 0, 0])] == [0, 10]
    problem.remove(moves)
    problem.add_move_cost({"a": 0, "b": 1}, {"b": 0.5, "c": 7})
    assert sign * problem.evaluate([2, 2, 2, 0]) == 0.5


@seeded(100)
def test_any_series_of_changes_leaves_the_factors_that_stand(rng):
    problem, standing = gf.Problem(), []
    problem.add_variables(4, 2)

    def in_any_form(table):
        forms = [table, lambda a, b: table[a, b], dict(np.ndenumerate(table))]
        return forms[rng.integers(3)]

    for _ in range(12):
        scopes = np.array([rng.permutation(4)[:2] for _ in range(3)])
        tables, step = rng.integers(99, size=(3, 2, 2)), rng.integers(6)
        if step == 0:
            handle = problem.add_factors(scopes, tables)
            standing += [[handle[k], scopes[k], tables[k]] for k in range(3)]
        elif step == 1 or not standing:
            handle = problem.add_factor(scopes[0], in_any_form(tables[0]))
            standing.append([handle, scopes[0], tables[0]])
        elif step == 2:
            problem.remove(standing.pop(rng.integers(len(standing)))[0])
        elif step < 5:
            entry = standing[rng.integers(len(standing))]
            problem.replace(entry[0], in_any_form(tables[0]))
            entry[2] = tables[0]
        else:
            problem.evaluate([0] * 4)
    for x in map(np.array, all_points(problem)):
        assert problem.evaluate(x) == sum(table[tuple(x[scope])] for _, scope, table in standing)


def test_some_of_many_factors_are_replaced_again_and_again():
    problem = gf.Problem()
    problem.add_variables(100, 2)
    problem.add_factors(np.arange(100)[:, None], [0, 1], name="loads")
    loads = problem.find_factors()
    for price in (3, 7):
        problem.replace(loads[::10], np.tile([0, price], (10, 1)))
        assert problem.evaluate(np.ones(100)) == 90 + 10 * price
    assert len(problem.objective.tables.cells) == 22
    problem.remove("loads")
    assert problem.evaluate(np.ones(100)) == 0


def test_factors_are_found_by_their_variables():
    problem = gf.Problem()
    problem.add_variables("abc", 2)
    problem.add_factor(["a", "b"], [[1, 2], [3, 4]])
    problem.add_clause({"b": 0, "a": 0}, 10)
    problem.add_factor(["a", "a"], [[0, 0], [0, 100]])
    problem.replace(problem.find_factors(["b", "a"]), [[0, 5], [0, 0]])
    assert [problem.evaluate(x) for x in ([1, 0, 0], [1, 1, 0])] == [105, 100]


def test_a_handle_takes_indices_of_any_shape():
    problem = gf.Problem()
    problem.add_variables(3)
    handle = problem.add_factors([[0], [1], [2]], [0, 1])
    problem.remove(handle[np.argwhere([1, 0, 1])])
    assert [problem.evaluate(x) for x in ([1, 0, 1], [0, 1, 0])] == [0, 1]


def test_a_constraint_is_replaced_by_a_constraint():
    problem = gf.Problem()
    problem.add_variables("ab", 2)
    problem.add_constraint(["a", "b"], lambda a, b: a < b, name="order")
    problem.replace("order", lambda a, b: a > b)
    assert feasible(problem) == [(1, 0)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.remove("absent"), "no factor or constraint named 'absent'"),
        (lambda p: p.remove(("a", [1])), "hashable"),
        (lambda p: p.fix({"a": 1}, name=("a", [1])), "hashable"),
        (lambda p: p.remove(gf.Problem().add_factor([], 1)), "another problem"),
        (lambda p: p.fix({"a": 1}, name="own"), "already a factor or constraint named"),
        (lambda p: p.fix({"a": 5}), "no value 5"),
        (lambda p: p.forbid(["a"]), "expected a mapping"),
        (lambda p: p.replace("own", [1, 2, 3]), "shape"),
        (lambda p: p.replace(p.add_unitation(["a"], 0, 1), [1, 2]), "remove anything else"),
        (lambda p: (h := p.find_factors(), p.remove(h), p.replace(h, [1, 2])), "been removed"),
        (lambda p: p.find_factors(["b"]), "no factor on just"),
        (lambda p: p.add_all_different(["a", "a"]), "twice"),
        (lambda p: p.add_unitation(["a"], value="on"), "has the value 'on'"),
        (lambda p: p.add_knapsack([1, 2], 3), "expected a mapping"),
        (lambda p: p.add_knapsack({"a": 1}, "full"), "finite numbers"),
        (lambda p: p.add_move_cost([0, 0], -1), "negative"),
    ],
)
def test_wrong_calls_are_refused(call, message):
    problem = gf.Problem()
    problem.add_variables("ab", 2)
    problem.add_factor(["a"], [0, 1], name="own")
    with pytest.raises(gf.InputError, match=message):
        call(problem)
