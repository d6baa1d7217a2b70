"""Run bb as a real process."""

import json
import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
BB = str(Path(sys.executable).with_name("bb"))


def command(*words):
    """Strings are split as a shell would; paths and numbers are single words."""
    return [
        BB,
        *(
            x
            for word in words
            for x in (shlex.split(word) if isinstance(word, str) else [str(word)])
        ),
    ]


def process(*words, stdin=b"", env=None, limits=None):
    def limit():
        for kind, value in limits.items():
            resource.setrlimit(kind, (value, value))

    result = subprocess.run(
        command(*words),
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        preexec_fn=limit if limits else None,
        timeout=300,
    )
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def run(*words, **settings):
    """The output of a good run, which must leave stderr empty."""
    code, out, err = process(*words, **settings)
    assert (code, err) == (0, "")
    return out


def records(*words, **settings):
    return [json.loads(line) for line in run(*words, "--format json", **settings).splitlines()]


def record(*words, **settings):
    (only,) = records(*words, **settings)
    return only


def error(*words, code=2, **settings):
    """The message of a run that must fail cleanly."""
    actual, _, err = process(*words, **settings)
    assert actual == code, err
    assert "Traceback" not in err
    assert "Error: " in err
    return err


def references(name):
    lines = map(json.loads, (DATA / name).read_text().splitlines())
    return [pytest.param(line["args"], line["expect"], id=line["args"]) for line in lines]


def assert_matches(actual, expected):
    for field, value in expected.items():
        tolerance = {"rel": 1e-12} if field == "value" else {"rel": 1e-9, "abs": 1e-9}
        assert actual[field] == pytest.approx(value, **tolerance), field


def leftovers():
    return sorted(path.name for path in Path().iterdir())
