"""Small problems without constraints, and their values in full."""

import numpy as np

import grayfactor as gf


def soft_problem(rng, sizes=(1, 2, 2, 3, 4)):
    """Variables are named by position. Scopes may repeat one."""
    problem, domains = gf.Problem(str(rng.choice(["min", "max"]))), rng.choice(sizes, 5)
    for name, size in enumerate(domains):
        problem.add_variable(name, size)
    scale = rng.choice([1, 0.37])
    for _ in range(rng.integers(7)):
        scope = rng.integers(5, size=rng.integers(4)).tolist()
        if rng.random() < 0.8:
            problem.add_factor(scope, scale * rng.integers(-3, 4, domains[scope]))
        else:
            problem.add_factor(scope, {(0,) * len(scope): 5 * scale}, default=1)
    return problem


def all_values(problem):
    values = np.zeros(problem.variables.sizes)
    for x in np.ndindex(values.shape):
        values[x] = problem.evaluate(x)
    return values


def means_of(values, scope):
    others = values.size // np.prod([values.shape[v] for v in scope], dtype=int)
    return np.einsum(values, range(values.ndim), list(scope)) / others


def some_scope(rng, problem):
    return rng.permutation(len(problem.variables))[: rng.integers(4)].tolist()
