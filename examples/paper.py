"""The worked example of Santana (2017), section 5.2: Tables 5 to 8, Equation 3, Figures 2 and 3.

It needs the `report` extra, and saves the figures in the current folder.
"""

from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

import grayfactor as gf
from grayfactor import landscapes, report

analysis = gf.analyze(landscapes.paper_example())


def names(*positions):
    return [f"x{position % 10}" for position in positions]


def print_table(title, scopes):
    """The paper sums the values in each hyperplane. A star marks a column's highest."""
    order = len(scopes[0])
    sums = np.array([analysis.hyperplane_means(s).ravel() for s in scopes]).T * 2 ** (10 - order)
    print(f"\n{title}\n{'':6}", *(f"{''.join(name[1] for name in s):>5} " for s in scopes))
    for cell, row in enumerate(sums):
        marks = np.where(row == sums.max(axis=0), "*", " ")
        print(f"{cell:0{order}b}".ljust(6), *map("{:5.0f}{}".format, row, marks))
    columns = np.flatnonzero(analysis.deceptive(scopes)) + 1
    print("Deceptive columns:", ", ".join(map(str, columns)) or "none")


# The paper's column c is the window that starts at x(c - 1), though its Table 4 says x(c).
for number, order in [(5, 3), (6, 4), (7, 5)]:
    print_table(f"Table {number}", [names(*range(first, first + order)) for first in range(10)])

tree = analysis.triangulate(names(7, 6, 5, 4, 3))
# The labels of its Table 8 are one too low in the same way.
print_table("Table 8", [names(*(int(name[1]) + 1 for name in clique)) for clique in tree.cliques])
print(f"\nEquation 3\np(x) = {tree.factorization()}")

figure = Figure((9, 4.5), layout="constrained")
left, right = figure.subplots(1, 2)
report.plot_interaction_graph(analysis, axes=left)
report.plot_interaction_graph(analysis, fill=tree, axes=right)
figure.savefig("figure-2.png")

# Three pairs and one triple have the same interaction graph, but not the same factor graph.
pairs, triple = gf.Problem(), gf.Problem()
for problem, size in [(pairs, 2), (triple, 3)]:
    problem.add_variables(["X1", "X2", "X3"])
    for scope in combinations(["X1", "X2", "X3"], size):
        problem.add_factor(scope, lambda *bits: int(all(bits)))
figure = Figure((9, 3), layout="constrained")
left, centre, right = figure.subplots(1, 3)
report.plot_interaction_graph(gf.analyze(pairs), axes=left)
report.plot_factor_graph(gf.analyze(pairs), axes=centre)
report.plot_factor_graph(gf.analyze(triple), axes=right)
figure.savefig("figure-3.png")
print("\nSaved figure-2.png and figure-3.png")
