import gzip
import json

import pytest

import grayfactor as gf
from grayfactor import landscapes

BOTH = "solve a-1.cfn.gz a-2.cfn.gz"


@pytest.fixture(autouse=True)
def files(folder, command):
    assert command("generate mnk a.cfn.gz -m 2 -n 12 -k 2 -q 50 --seed 3").status == 0


def test_several_files_give_the_front_that_python_gives(command, folder):
    document = command(f"{BOTH} --json --output front.json --top 3").json
    result = gf.solve(landscapes.mnk(2, 12, 2, q=50, seed=3))
    assert [one["value"] for one in document["front"]] == result.front.values.tolist()
    assert (document["status"], document["sense"]) == ("optimal", ["max", "max"])
    assert document["solutions"][0] == {key: document[key] for key in ("value", "x", "assignment")}
    assert len(document["solutions"]) == 3
    assert document["seconds"].keys() == {"read", "compile", "search", "best"}
    assert document == json.loads((folder / "front.json").read_text())
    again = command(f"{BOTH} --json --start front.json --max-evaluations 1").json
    assert again["x"] == document["x"]


def test_the_summary_the_table_and_the_report(command, folder):
    outcome = command(f"{BOTH} --output front.csv --report front.html")
    assert "proved to be the whole front" in outcome.out
    assert "compromise" in outcome.out
    assert (folder / "front.csv").read_text().startswith("a-1.cfn.gz,a-2.cfn.gz,x0,")
    assert "Co-occurrence graph" in (folder / "front.html").read_text()


def test_constraints_of_two_files_that_conflict(command, folder):
    (folder / "yes.wcnf").write_text("h 1 0\n")
    (folder / "no.wcnf").write_text("h -1 0\n")
    document = command("solve yes.wcnf no.wcnf --json").json
    assert (document["status"], document["front"], document["x"]) == ("infeasible", [], None)
    clause = {"kind": "clause", "name": None, "variables": [1]}
    listed = [clause | {"objective": place} for place in (0, 1)]
    assert document["conflict"] == {"minimal": True, "constraints": listed}
    assert "clause on 1, in objective 2" in command("solve yes.wcnf no.wcnf").out


@pytest.mark.parametrize("line", [BOTH, "solve a-1.cfn.gz"])
def test_a_compressed_result_is_a_start(command, folder, line):
    document = command(f"{line} --json --output saved.json.gz").json
    assert json.loads(gzip.decompress((folder / "saved.json.gz").read_bytes())) == document
    again = command(f"{line} --json --start saved.json.gz --max-evaluations 1").json
    assert again["x"] == document["x"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve a-1.cfn.gz small.wcnf", "not over the variables"),
        (f"{BOTH} --target 3", "one objective"),
        (f"{BOTH} --output a-2.cfn.gz", "overwrite"),
        (f"{BOTH} --start small.wcnf", "not JSON"),
        ("solve a-1.cfn.gz --method moneda", "several objectives"),
        ("generate mnk b.cfn -m 1 -n 5 -k 2", "m must be"),
    ],
)
def test_a_wrong_call_is_refused(command, line, message):
    assert message in command(line).refusal
