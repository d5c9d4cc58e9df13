import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from grayfactor.cli.app import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def refusal(self):
        """The one message of a wrong call."""
        assert (self.status, self.out) == (2, "")
        assert self.err.count("grayfactor: ") == 1
        return self.err


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a copy of data/, where small.wcnf costs 3 at best, at [1, 0, 1]."""
    shutil.copytree(Path(__file__).parent / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Run a command line in this process."""

    def command(line, *more):
        status = run([*line.split(), *more])
        out, err = capsys.readouterr()
        # Whether a run has to compile depends on what ran before it.
        said = [line for line in err.splitlines(keepends=True) if "compiles once" not in line]
        return Outcome(status, out, "".join(said))

    return command
