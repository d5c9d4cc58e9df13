"""Place five talks in three slots: named values, functions of them, and hard constraints."""

import grayfactor as gf

SHARED_AUDIENCE = {
    ("graphs", "trees"): 30,
    ("graphs", "spins"): 12,
    ("trees", "proteins"): 18,
    ("spins", "proteins"): 25,
    ("spins", "radios"): 7,
    ("graphs", "proteins"): 9,
    ("trees", "spins"): 4,
}
TALKS = ["graphs", "trees", "spins", "proteins", "radios"]

problem = gf.Problem(sense="min")
problem.add_variables(TALKS, [9, 11, 14])  # the hour at which each starts

for pair, people in SHARED_AUDIENCE.items():
    problem.add_factor(pair, lambda first, second, people=people: people * (first == second))

problem.add_constraint(["graphs", "trees"], lambda graphs, trees: graphs < trees)
problem.add_constraint(["radios"], {11, 14})
problem.add_linear_constraint({talk: {14: 1} for talk in TALKS}, upper=1)  # one afternoon room

result = gf.solve(problem)
print(f"{result.status}: {result.value} people miss a talk")
print(result.assignment)
