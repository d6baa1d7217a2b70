PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint install-check reference bench

demo: .venv/installed
	$(BIN)/bb solve --T 2000 --out design.h5
	$(BIN)/bb lookup design.h5 412 390 37 51

test: .venv/installed
	$(BIN)/python -m compileall -q binarybandit_cli
	$(BIN)/pytest -q -n auto --dist worksteal -m 'not slow'

test-all: .venv/installed
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

install-check: .venv/installed
	scripts/check-install.sh $(BIN)/python

reference: .venv/installed
	$(BIN)/python scripts/reference.py > docs/reference.md

bench: .venv/installed
	$(BIN)/bb bench

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
