# Each target builds .venv from the pinned requirements if it needs to.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: first paper figures quick install test test-all benchmark verify lint docs pytorch pins

first: install
	$(BIN)/afp run --preset papers paper_figure_2

paper: install
	$(BIN)/afp run --preset papers paper_figure_2 paper_figure_3 paper_figure_4 poster_spectrum poster_risk

figures: paper
	$(BIN)/afp run --preset papers

quick: install
	$(BIN)/afp run --preset quick

install: .venv/.runtime

test: .venv/.development
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not slow' $(ARGS)

test-all: test
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m slow $(ARGS)

benchmark: .venv/.development
	$(BIN)/python benchmarks/against_a_script.py
	$(BIN)/python benchmarks/run_cost.py
	$(BIN)/python benchmarks/variants.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/against_peers.py
	$(BIN)/python benchmarks/trainers.py

verify: install
	$(BIN)/python benchmarks/verify.py
	$(BIN)/python benchmarks/verify.py benchmarks/long_times.yaml

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow/rules examples/module
	out=$$(mktemp -d) && $(BIN)/snakemake --lint --config preset=quick out="$$out" && rm -r "$$out"

docs: .venv/.development
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/_site

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: envs/requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r envs/requirements.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.development: envs/requirements-dev.txt .venv/.runtime
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r envs/requirements-dev.txt
	touch $@

# For the tests of PyTorch loops, which are skipped without it.
pytorch: .venv/.development
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r envs/requirements-torch.txt -c envs/requirements-dev.txt

# After a change to pyproject.toml. Needs uv. The pins hold for every supported Python.
COMPILE := uv pip compile pyproject.toml --quiet --universal --fork-strategy fewest --python-version 3.11 --no-header --no-annotate
pins:
	$(COMPILE) --extra dev -o envs/requirements-dev.txt
	$(COMPILE) --constraint envs/requirements-dev.txt -o envs/requirements.txt
