"""Runs of numbers, against Python's ranges."""

import numpy as np

from grayfactor.problem.ragged import runs
from tests.networks import seeded


@seeded()
def test_runs_are_ranges_laid_end_to_end(rng):
    firsts, lengths, steps = rng.integers(4, size=(rng.integers(6), 3), dtype=np.int32).T
    triples = list(zip(firsts, lengths, steps, strict=True))
    assert runs(firsts, lengths).tolist() == [a + k for a, n, _ in triples for k in range(n)]
    stepped = [a + k * step for a, n, step in triples for k in range(n)]
    assert runs(firsts, lengths, steps).tolist() == stepped
