# Each target sets up what it needs in .venv. Only Python 3.11 or later has to be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCH := .venv-bench/bin
CORPUS ?= .corpus
PYTEST := -m pytest -q --numprocesses auto --maxprocesses 4
# Recorded producer output is no part of the repository, so its tests are chosen only where it is.
SAMPLES := $(if $(IRDUMP_SAMPLES),,and not samples)

export ORT_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export OPENVINO_TELEMETRY_OPTOUT := 1

.PHONY: demo test lint lint-page test-browser test-install test-oldest test-torch conformance
.PHONY: bench bench-page scaling bench-install fuzz clean

demo: $(VENV)/.has-golden
	$(BIN)/irdump --format text fixtures/lowered.json
	$(BIN)/irdump outline fixtures/examples/net.onnx
	$(BIN)/irdump diff fixtures/onnx/encoder.onnx fixtures/onnx/encoder_optimized.onnx || test $$? = 1

test: $(VENV)/.has-test
	$(BIN)/python $(PYTEST) $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page:
	scripts/lint_page.sh

test-browser: $(VENV)/.has-browser
	$(BIN)/python $(PYTEST) -m browser

test-oldest: .venv-oldest/.has-test
	.venv-oldest/bin/python $(PYTEST) $(ARGS)

test-install: $(VENV)/.has-test
	$(BIN)/pytest -q -m install

test-torch: $(VENV)/.has-torch
	$(BIN)/python $(PYTEST) -m "torch $(SAMPLES)"

conformance: $(VENV)/.has-conformance
	$(BIN)/python benchmarks/corpus.py $(CORPUS) minilm onnx_suite mediapipe
	IRDUMP_CORPUS=$(CORPUS) $(BIN)/python $(PYTEST) -m "conformance and not torch $(SAMPLES)"

bench: bench-install
	$(BENCH)/python benchmarks/corpus.py $(CORPUS) minilm exported_minilm chains untyped million heavy checkpoint
	$(BENCH)/python benchmarks/peers.py $(CORPUS) $(ARGS)

bench-page: bench-install
	$(BENCH)/python -m pip install --quiet netron==9.3.8 playwright pygraphviz
	$(BENCH)/python benchmarks/corpus.py $(CORPUS) minilm chains
	$(BENCH)/python benchmarks/page.py $(CORPUS)

scaling: bench-install
	$(BENCH)/python benchmarks/scaling.py $(ARGS)

# An editable install slows the start of every program in its environment, the peers' too.
bench-install:
	test -d $(BENCH) || $(PYTHON) -m venv .venv-bench
	rm -rf build
	$(BENCH)/python -m pip install --quiet '.[bench]'

fuzz: $(VENV)/.has-fuzz
	$(BIN)/python tests/helpers/fuzz.py $(ARGS)

clean:
	rm -rf .venv .venv-* .corpus build dist *.egg-info

.venv-oldest/.has-test: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) scripts/lowest_versions.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/constraints.txt --editable '.[test]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
