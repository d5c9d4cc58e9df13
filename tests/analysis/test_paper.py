"""The paper's worked example, as the script in examples/ prints it."""

import contextlib
import io
import re
import runpy
from pathlib import Path

import pytest

from grayfactor import landscapes
from tests.analysis.problems import all_values, means_of

SCRIPT = Path(__file__).parents[2] / "examples" / "paper.py"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.fixture(scope="module")
def printed(folder):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as text:
        runpy.run_path(str(SCRIPT), run_name="__main__")
    return dict(block.split("\n", 1) for block in text.getvalue().strip().split("\n\n")[:-1])


@pytest.mark.parametrize(
    ("number", "order", "columns", "deceptive"),
    [(5, 3, 10, "3, 8, 9"), (6, 4, 10, "10"), (7, 5, 10, "9"), (8, 5, 6, "none")],
)
def test_tables_are_those_of_enumeration(printed, number, order, columns, deceptive):
    header, *rows, verdict = printed[f"Table {number}"].replace("*", "").splitlines()
    values, cells = all_values(landscapes.paper_example()), [row.split()[1:] for row in rows]
    assert (len(header.split()), len(rows)) == (columns, 2**order)
    for scope, column in zip(header.split(), zip(*cells, strict=True), strict=True):
        sums = means_of(values, list(map(int, scope))).ravel() * 2 ** (10 - order)
        assert list(map(int, column)) == sums.tolist()
    assert verdict == f"Deceptive columns: {deceptive}"


def test_first_rows_are_the_papers(printed):
    def first_row(table):
        return list(map(int, re.findall(r"\d+", printed[table].splitlines()[1])[1:]))

    assert first_row("Table 5") == [768, 704, 608, 480, 480, 544, 704, 736, 640, 736]
    assert first_row("Table 8") == [216, 160, 120, 120, 144, 168]


def test_equation_and_figures(printed, folder):
    assert printed["Equation 3"] == (
        "p(x) = p(x0,x1,x2,x8,x9) p(x3|x1,x2,x8,x9) p(x4|x2,x3,x8,x9) "
        "p(x5|x3,x4,x8,x9) p(x6|x4,x5,x8,x9) p(x7|x5,x6,x8,x9)"
    )
    assert {path.name for path in folder.iterdir()} == {"figure-2.png", "figure-3.png"}
