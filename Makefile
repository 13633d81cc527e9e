PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup redis demo test lint lock accuracy

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $$(grep '^uv==' requirements.txt)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q app.py bot cli repro workers
	touch $@

demo: setup
	$(BIN)/repro run examples/tf32-convolution.md

redis: setup
	scripts/install-redis

test: setup redis
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

accuracy: setup
	$(BIN)/python -m benchmarks.accuracy $(CASES)

lock:
	$(BIN)/uv pip compile --quiet --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml -o requirements.txt
