# Each target sets up what it needs in .venv. Only Python 3.11 or later has to be there.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
export IRDUMP_CORPUS ?= $(CURDIR)/.corpus

.PHONY: demo test lint test-install test-torch conformance bench scaling fuzz clean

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

test-torch: .venv/.has-test .venv/.has-torch
	$(BIN)/pytest -q -m torch

conformance: .venv/.has-conformance
	$(BIN)/python benchmarks/corpus.py $(IRDUMP_CORPUS) minilm onnx_suite mediapipe
	$(BIN)/pytest -q -m conformance

bench: .venv/.has-bench
	$(BIN)/python benchmarks/corpus.py $(IRDUMP_CORPUS) minilm chains heavy
	$(BIN)/python benchmarks/peers.py $(IRDUMP_CORPUS) $(ARGS)

scaling: .venv/.has-bench
	$(BIN)/python benchmarks/scaling.py $(ARGS)

fuzz: .venv/.has-fuzz
	$(BIN)/python tests/fuzz.py $(ARGS)

clean:
	rm -rf .venv .corpus build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/.has-%
.venv/.has-%: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[$*]'
	touch $@
