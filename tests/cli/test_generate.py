import numpy as np
import pytest

import grayfactor as gf
from grayfactor import landscapes

CALLS = {
    "nk a.cfn -n 9 -k 2 --adjacent": lambda: landscapes.nk(9, 2, adjacent=True),
    "nkq a.cfn.gz -n 9 -k 2 --seed 4": lambda: landscapes.nk(9, 2, q=64, seed=4),
    "mk a.cfn -n 9 -m 4 -k 3 -q 5": lambda: landscapes.mk(9, 4, 3, q=5),
    "trap a.cfn -n 10 --shuffle": lambda: landscapes.trap(10, shuffle=True),
    "hiff a.cfn -n 64": lambda: landscapes.hiff(64),
    "spin-glass a.ising --shape 3x4x3 --torus --gaussian --shuffle": lambda: landscapes.spin_glass(
        (3, 4, 3), torus=True, gaussian=True, shuffle=True
    ),
    "qubo a.qubo -n 9 --density 0.5 --largest 7": lambda: landscapes.dense_qubo(
        9, density=0.5, largest=7
    ),
    "maxsat a.cnf -n 9 -m 30": lambda: landscapes.max_sat(9, 30),
    "maxsat a.wcnf -n 9 -m 30 -k 2 --largest 9": lambda: landscapes.max_sat(9, 30, 2, largest=9),
    "paper-example a.cfn": landscapes.paper_example,
}


@pytest.mark.parametrize("line", CALLS)
def test_the_file_holds_the_problem_that_python_makes(command, line):
    outcome = command(f"generate {line}")
    assert outcome.status == 0, outcome.err
    written, made = gf.read(line.split()[1]), CALLS[line]()
    assert written.sense == made.sense
    for x in np.random.default_rng(0).integers(2, size=(20, len(made.variables))):
        assert written.evaluate(x) == made.evaluate(x)


def test_format_overrides_the_suffix(command):
    assert command("generate spin-glass a.txt --shape 3x3 --format ising").status == 0
    assert len(gf.read("a.txt", "ising").variables) == 9


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("maze a.cfn", "maze"),
        ("nk a.cfn -n 9", "-k"),
        ("nk a.cfn -n 9 -k 9", "k must be"),
        ("nk a.cfn -n 1000 -k 50", "GB of memory"),
        ("nk a.cnf -n 9 -k 2", "cannot hold"),
        ("spin-glass a.ising --shape big", "18x50"),
    ],
)
def test_a_wrong_call_writes_nothing(command, folder, line, message):
    assert message in command(f"generate {line}").refusal
    assert not list(folder.glob("a.*"))
