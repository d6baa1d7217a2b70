import pytest
from helpers import run


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def design60(tmp_path_factory):
    path = tmp_path_factory.mktemp("designs") / "design.h5"
    run("solve --T 60 --out", path)
    return path
