PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-slow lint install constraints

demo: $(READY)  ## A walk-forward verdict on Nasdaq prices, offline.
	$(BIN)/rllib-pgsl run demo

test: $(READY)  ## Everything but the slow checks.
	$(BIN)/pytest

test-slow: $(READY)  ## Ray 2.7.2, a real cluster (as root), the notebooks and the wheel.
	$(BIN)/rllib-pgsl setup-builtins
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

constraints:  ## Pin whatever is installed now.
	{ head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable | sed 's/+cpu//'; } > .venv/pins
	mv .venv/pins constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
