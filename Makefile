PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup redis chromium demo test test-install test-compose compose-inputs lint lock sample-comments
.PHONY: accuracy releases bench bisection minimising faults burst service-delay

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

chromium: setup
	scripts/install-chromium

test: setup redis chromium
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-install: setup
	$(BIN)/pytest tests/docs/check_pip.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

accuracy: setup
	$(BIN)/python -m benchmarks.accuracy $(CASES)

releases: setup
	$(BIN)/python -m benchmarks.releases $(RELEASES)

bench: setup
	$(BIN)/python -m benchmarks.verdict_speed
	$(BIN)/python -m benchmarks.scaling

lock:
	$(BIN)/uv pip compile --quiet --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml -o requirements.txt

# make test-compose [BASE=IMAGE] [MICROMAMBA=IMAGE] [OFFLINE=1] [COMPOSE="docker compose"]
test-compose: compose-inputs
	$(BIN)/pytest tests/compose/check_stack.py

compose-inputs: setup .tools/compose/shelf $(if $(OFFLINE),.tools/compose/vendor)

.tools/compose/shelf: | setup
	$(BIN)/python -m pip download --quiet --only-binary :all: --dest $@.part --python-version 3.11 mxnet==1.9.1 numpy==1.23.5
	$(BIN)/python -m pip download --quiet --only-binary :all: --dest $@.part --python-version 3.7 numpy==1.21.6
	mv $@.part $@

.tools/compose/vendor: pyproject.toml requirements.txt | setup
	PYTHON=$(BIN)/python scripts/vendor $@.part
	rm -rf $@ && mv $@.part $@

faults: setup redis
	$(BIN)/python -m benchmarks.faults

burst: setup redis
	$(BIN)/python -m benchmarks.burst

service-delay: setup redis
	$(BIN)/python -m benchmarks.service_delay

sample-comments: setup redis
	$(BIN)/python -m scripts.sample_comments

bisection: setup
	$(BIN)/python -m benchmarks.bisection $(CASES)

minimising: setup
	$(BIN)/python -m benchmarks.minimising $(CASES)
