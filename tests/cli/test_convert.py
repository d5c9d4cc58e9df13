"""`grayfactor convert`."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["out.wcsp", "out.cfn.gz", "out.opb"])
def test_a_result_holds_for_the_converted_problem(command, name):
    assert command(f"convert small.wcnf {name}").status == 0
    assert command(f"evaluate {name} result-version-1.json --json").json["matches"]


def test_both_formats_can_be_named(command):
    Path("graph.txt").write_text("3 3\n1 2 2\n2 3 3\n1 3 -1\n")
    assert "maximise" in command("convert graph.txt out.txt --format maxcut --to cfn").out
    assert command("solve out.txt --format cfn --json").json["value"] == 5


def test_a_lossy_conversion_writes_nothing(command, folder):
    before = set(folder.iterdir())
    assert "qubo" in command("convert small.wcnf out.qubo").refusal
    assert set(folder.iterdir()) == before


def test_the_input_is_not_overwritten(command):
    assert "overwrite" in command("convert small.wcnf small.wcnf --to opb").refusal
