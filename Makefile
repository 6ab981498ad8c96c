PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench schemas

demo: .venv/.plot
	$(BIN)/streamest demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks

schemas: .venv/.dev
	for name in config estimate status alarms; do $(BIN)/streamest schema $$name > docs/schemas/$$name.json; done

# Each marker stands for an extra, installed at the versions that the project is tested with.
.venv/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[$*]"
	touch $@
