# Each target sets up what it needs in .venv. Only Python 3.11 or later has to be there.
PYTHON ?= python3
BIN := .venv/bin
BENCH := .venv-bench/bin
CORPUS ?= .corpus

.PHONY: demo test lint test-install test-torch conformance bench scaling bench-install fuzz clean

demo: .venv/.has-golden
	$(BIN)/irdump --format text fixtures/lowered.json
	$(BIN)/irdump diff fixtures/onnx/encoder.onnx fixtures/onnx/encoder_optimized.onnx || test $$? = 1

test: .venv/.has-test
	$(BIN)/pytest -q

lint: .venv/.has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: .venv/.has-test
	$(BIN)/pytest -q -m install

test-torch: .venv/.has-torch
	$(BIN)/pytest -q -m torch

conformance: .venv/.has-conformance
	$(BIN)/python benchmarks/corpus.py $(CORPUS) minilm onnx_suite mediapipe
	IRDUMP_CORPUS=$(CORPUS) $(BIN)/pytest -q -m "conformance and not torch"

bench: bench-install
	$(BENCH)/python benchmarks/corpus.py $(CORPUS) minilm chains heavy
	$(BENCH)/python benchmarks/peers.py $(CORPUS) $(ARGS)

scaling: bench-install
	$(BENCH)/python benchmarks/scaling.py $(ARGS)

# An editable install slows the start of every program in its environment, the peers' too.
bench-install:
	test -d $(BENCH) || $(PYTHON) -m venv .venv-bench
	rm -rf build
	$(BENCH)/python -m pip install --quiet '.[bench]'

fuzz: .venv/.has-fuzz
	$(BIN)/python tests/helpers/fuzz.py $(ARGS)

clean:
	rm -rf .venv .venv-bench .corpus build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/.has-%
.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
