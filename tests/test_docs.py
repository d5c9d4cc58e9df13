"""The code blocks of each page run, in order, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from grayfactor.cli.app import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")  # as its first line, it makes a block a file
BRIEFLY = ["--max-evaluations", "300", "--workers", "1", "--seed", "0"]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(script):
    """Those of grayfactor. The others install packages, start servers or run this suite."""
    for line in script.splitlines():
        if not line.startswith("grayfactor "):
            continue
        words = shlex.split(line, comments=True)[1:]
        if "--scheduler" in words:
            words.append("--help")  # checks the options; tests/cluster has a scheduler of its own
        elif words[0] == "solve":
            words += BRIEFLY
        assert run(words) in ((10, 30, 0) if "--protocol" in words else (0,)), line


@each_page
def test_code_blocks_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    text, namespace = page.read_text(encoding="utf-8"), {}
    for block in BLOCK.finditer(text):
        code = block["code"]
        if name := FILE_NAME.match(code):
            Path(name[1]).write_text(code, encoding="utf-8")
        elif block["language"] == "sh":
            run_commands(code)
        else:
            assert block["language"] == "python", f"nothing runs this block:\n{code}"
            lines_above = "\n" * text.count("\n", 0, block.start("code"))  # for tracebacks
            exec(compile(lines_above + code, str(page), "exec"), namespace)


def anchors_of(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
