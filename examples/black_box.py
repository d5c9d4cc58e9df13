"""Size eight beams, where mass is a known sum and sag comes from a simulator."""

import grayfactor as gf

BEAMS = [f"beam{i}" for i in range(8)]


def sag(depths):
    """Stands in for a slow simulator: it sees the whole design, and returns one number."""
    return sum(400 * (len(BEAMS) - i) / depths[beam] ** 2 for i, beam in enumerate(BEAMS))


problem = gf.Problem(sense="min")
problem.add_variables(BEAMS, [8, 10, 12, 16, 20])
for beam in BEAMS:
    problem.add_factor([beam], lambda depth: depth)
problem.add_constraint(BEAMS[-2:], lambda inner, outer: inner >= outer)
problem.add_black_box(sag, labels=True)

result = gf.solve(problem, max_evaluations=500, seed=1)
print(f"{result.status}: {result.value:.2f} after {result.evaluations} simulations")
print(result.assignment)
