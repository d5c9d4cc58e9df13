"""Every symmetry reported is one, and a complete list misses none."""

import itertools

import numpy as np
import pytest

import grayfactor as gf
from grayfactor import landscapes
from tests.analysis.problems import all_values
from tests.networks import seeded
from tests.random_problems import random_problem


def parity_problem(rng, count=6):
    problem = gf.Problem()
    problem.add_variables(count)
    for length in rng.integers(1, 5, rng.integers(6)):
        problem.add_factor(rng.permutation(count)[:length].tolist(), lambda *x: sum(x) % 2)
    return problem


@seeded(300)
def test_each_one_keeps_every_value(rng):
    problem = parity_problem(rng) if rng.random() < 0.3 else random_problem(rng, max_variables=5)[0]
    values, found = all_values(problem), gf.analyze(problem).symmetries
    for flip in found.flips:
        assert np.flip(values, problem.variables.scope(flip)) == pytest.approx(values)
    for image in found.images:
        assert values.transpose(image) == pytest.approx(values)


@seeded(40)
def test_a_complete_list_misses_none(rng):
    problem = parity_problem(rng)
    values, found = all_values(problem), gf.analyze(problem).symmetries
    masks = (np.flatnonzero(mask).tolist() for mask in np.ndindex(values.shape))
    assert 2 ** len(found.flips) == sum((np.flip(values, m) == values).all() for m in masks)
    images = [p for p in itertools.permutations(range(6)) if (values.transpose(p) == values).all()]
    orbits = {tuple(sorted(set(column))) for column in zip(*images, strict=True)}
    assert found.is_complete
    assert set(found.orbits) == {orbit for orbit in orbits if len(orbit) > 1}


def test_a_cut_written_as_a_qubo_still_flips():
    matrix = np.triu(np.random.default_rng(0).integers(1, 99, (12, 12)), 1)
    problem = gf.Problem.from_qubo(np.diag((matrix + matrix.T).sum(axis=0)) - 2 * matrix)
    found = gf.analyze(problem).symmetries
    assert (found.flips, found.permutations) == ([tuple(range(12))], [])


def test_known_groups():
    hiff = gf.analyze(landscapes.hiff(32, shuffle=True)).symmetries
    assert hiff.flips == hiff.orbits == [tuple(range(32))]
    traps = gf.analyze(landscapes.trap(30, shuffle=True)).symmetries
    assert (traps.flips, traps.orbits) == ([], [tuple(range(30))])
    plain = gf.analyze(landscapes.nk(500, 2)).symmetries
    assert (plain.flips, plain.orbits, plain.is_complete) == ([], [], True)


@pytest.mark.parametrize(("huge", "small"), [(10**15, 1), (2**61, 1), (1e18, 1 / 3)])
def test_a_small_cost_beside_a_huge_one_is_no_symmetry(huge, small):
    problem = gf.Problem()
    problem.add_variables(2)
    problem.add_factor([0, 1], [[0, small], [huge, huge + small]])
    assert gf.analyze(problem).symmetries.flips == []
