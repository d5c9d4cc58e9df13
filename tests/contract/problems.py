"""Problems with known answers, for more than one test."""

import itertools

import numpy as np

import grayfactor as gf

BUDGET = 3000  # evaluations: ample for any method on a handful of variables


def bits(names, sense="min"):
    problem = gf.Problem(sense)
    problem.add_variables(names)
    return problem


def cubic(a, b, c):
    """Eight distinct values. The best is -1 at (1, 1, 1), and (0, 0, 0) is a local optimum."""
    return a + 2 * b + 4 * c - 8 * a * b * c


def one_factor(function):
    problem = bits("abc")
    problem.add_factor(["a", "b", "c"], function)
    return problem


def black_box(count, function, sense="min"):
    """A problem, and the list to which each finished call adds its point and its answer."""
    problem, calls = bits(count, sense), []

    def logged(x):
        calls.append((tuple(x.tolist()), function(x)))
        return calls[-1][1]

    problem.add_black_box(logged)
    return problem, calls


def complete_graph(nodes):
    return gf.Problem.from_maxcut(list(itertools.combinations(range(nodes), 2)))


def spin_glass(rows, columns):
    """A grid with random couplings. Up to about 20 rows, elimination can solve it."""
    grid = np.arange(rows * columns).reshape(rows, columns)
    pairs = [(grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])]
    edges = np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    return gf.Problem.from_maxcut(edges, np.random.default_rng(0).integers(-99, 100, len(edges)))


def tied_ring():
    """Twelve bits with string names and labels, and two optima of cost 0."""
    problem, names = gf.Problem(), [f"bit {i}" for i in range(12)]
    problem.add_variables(names, ["up", "down"])
    for pair in zip(names, names[1:] + names[:1], strict=True):
        problem.add_factor(pair, lambda a, b: int(a == b))
    return problem


def traced(problem, method, **arguments):
    """All of a run that must repeat: each improvement, and the end."""
    steps = []

    def record(progress):
        steps.append((progress.value, None if progress.x is None else progress.x.tolist()))

    result = gf.solve(problem, method, callback=record, **arguments)
    return steps, result.x.tolist(), result.status, result.bound, result.stop, result.evaluations
