PYTHON ?= python3
BIN := .venv/bin

.PHONY: quickstart test lint

quickstart: .venv/installed .venv/kernels
	$(BIN)/snpexp run experiments/quick.toml --store results/quick.zarr
	$(BIN)/snpexp report results/quick.zarr --out results/quick

test: .venv/installed-dev .venv/kernels
	$(BIN)/pytest -n 2

lint: .venv/installed-dev .venv/kernels
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# Numba's cache misses an edit to a kernel that is called from another file.
.venv/kernels: $(wildcard snpexp/snp/*.py) | .venv/installed
	rm -f snpexp/snp/__pycache__/*.nb[ci]
	touch $@
