PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-long test-mutants test-oldest lint docs examples benchmark

demo: .venv/core
	$(BIN)/infobound demo

test: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2

test-long: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m long

test-mutants: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m mutant

# The tests with every dependency at the minimum that pyproject.toml declares, which takes Python 3.11.
# PyTorch is a large download, so it keeps its development pin unless TORCH names another version.
OLDEST ?= .venv/oldest
TORCH ?= $(shell sed -nE 's/^torch==([0-9.]+).*/\1/p' constraints.txt)

test-oldest: | $(OLDEST)/bin/python
	grep -oE '[][a-z0-9-]+>=[0-9.]+' pyproject.toml \
		| sed -E 's/\[.*\]//; s/>=/==/; s/^torch==.*/torch==$(TORCH)/; /^hatchling/d' > $(OLDEST)/constraints.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/constraints.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(OLDEST)/bin/pytest -q -n 2 -W ignore::DeprecationWarning

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Open build/site/index.html. Any warning fails the build.
docs: .venv/docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# Writes the real output and pictures of the examples into the pages: all of them, or those in PAGES.
examples: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m doctools $(PAGES)

benchmark: .venv/peers
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)")

$(BIN)/python $(OLDEST)/bin/python:
	$(PYTHON) -m venv $(@:/bin/python=)

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/dev .venv/docs: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[$*]"
	touch $@

.venv/peers: benchmarks/requirements.txt .venv/dev
	$(PIP) --requirement benchmarks/requirements.txt
	touch $@
