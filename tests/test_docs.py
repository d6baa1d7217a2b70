"""The manual's examples run, and print what it says. In their output, `...` stands for anything."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from helpers import BB, ROOT, run

from binarybandit_cli.cli import COMMANDS
from binarybandit_cli.designs.catalogue import CATALOGUE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", page.read_text(), re.DOTALL)


def example(page):
    slow = page.stem not in ("commands", "designs", "long-runs", "results", "schedules", "tutorial")
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize("page", [example(x) for x in PAGES if blocks(x, "console")])
def test_console_examples(page):
    env = os.environ | {"PATH": f"{Path(BB).parent}:{os.environ['PATH']}"}
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        result = subprocess.run(line, shell=True, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, ""), line
        pattern = ".*".join(map(re.escape, (shown.strip() or "...").split("...")))
        assert re.fullmatch(pattern, result.stdout.strip(), re.DOTALL), result.stdout


def test_python_examples():
    names = {}
    for page in PAGES:
        for code in blocks(page, "python"):
            exec(code, names)
    assert names["bb"].solve(9, finale=names["balance"]).regret is None
    assert names["bb"].evaluate(names["lean_to_the_leader"], 9)[0].share_c == pytest.approx(0.5)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_is_the_help(command):
    text = run(command, "--help")
    assert f"Example:\n    bb {command}" in text
    shown = dict(zip(COMMANDS, blocks(ROOT / "docs" / "reference.md", "text"), strict=True))
    assert shown[command].split() == text.split(), "Run make reference."


def test_every_design_is_defined():
    assert [name for name in CATALOGUE if f"| `{name}" not in MANUAL] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
