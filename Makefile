PYTHON ?= python3
BIN := .venv/bin

.PHONY: dashboards check-dashboards demo test test-trino faults lint

demo: .venv/.product
	$(BIN)/ontarget demo

test: .venv/.development
	$(BIN)/pytest -n 2

faults: .venv/.development
	FAULTS=full $(BIN)/pytest -n 2 --dist worksteal tests/faults -rP

test-trino: .venv/.development
	JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 $(BIN)/pytest -m trino tests/backends

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

dashboards: .venv/.development
	$(BIN)/python -m deploy.grafana.generator

check-dashboards:
	cd deploy/grafana && npm install --silent --no-package-lock --ignore-scripts && node typecheck.mjs

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
