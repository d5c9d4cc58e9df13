"""The kernel cache never runs stale code, and does without a writable folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import grayfactor

CALLER = """
from grayfactor.callee import number
from grayfactor.jit import kernel

@kernel
def answer():
    return number()
"""
CALLEE = "from grayfactor.jit import device\n@device\ndef number():\n    return {}\n"
PROGRAM = "from grayfactor.caller import answer as a; print(a(), sum(a.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "grayfactor"
    copy.mkdir()
    for name in ("__init__.py", "jit.py"):
        shutil.copy(Path(grayfactor.__file__).with_name(name), copy)
    (copy / "caller.py").write_text(CALLER)
    (copy / "callee.py").write_text(CALLEE.format(1))
    return copy


def answer_and_hits(package, **variables):
    command = [sys.executable, "-B", "-c", PROGRAM]
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    printed = subprocess.check_output(command, cwd=package.parent, env=environment, text=True)
    return tuple(map(int, printed.split()))


def test_an_edit_to_a_callee_compiles_the_caller_again(package):
    assert [answer_and_hits(package) for _ in range(2)] == [(1, 0), (1, 1)]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert answer_and_hits(package) == (2, 0)


def test_no_writable_folder(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file where the folder would go stops even the superuser
    assert answer_and_hits(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (1, 0)
