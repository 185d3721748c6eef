PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench openapi pins clean

run: .venv/installed  ## Start the demo
	@$(BIN)/tocsin serve --demo $(ARGS)

test: lint  ## Run every check
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed  ## Run every benchmark
	$(BIN)/python -m benchmarks all $(ARGS)

openapi: .venv/installed  ## Rewrite api/openapi.json from the routes
	$(BIN)/python -m api.openapi > api/openapi.json

PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

pins: .venv/installed  ## Rewrite the pins from the ranges in pyproject.toml
	$(BIN)/pip install --quiet uv
	$(PIN) pyproject.toml -o requirements.txt
	$(PIN) pyproject.toml --extra dev --constraint requirements.txt -o requirements-dev.txt

clean:
	rm -rf .venv dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tocsin needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.txt | $(BIN)/python
	@echo "Installing Tocsin into .venv"
	@$(BIN)/pip install --quiet -r requirements.txt -e .
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	@echo "Installing the checks into .venv"
	@$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@
