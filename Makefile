# orjson and onnxruntime have no builds for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: run run-with-encoders kernels test lint bench docs

# ARGS go to the command, as in `make run ARGS="--port 9000"`.
run: $(VENV)/installed
	$(BIN)/weightd serve --demo $(ARGS)

run-with-encoders: $(VENV)/group-encoder run

# Compiles the modules and their kernels once, not once in each process that a test starts.
kernels: $(VENV)/installed
	$(BIN)/python -m compileall -q service migrations
	$(BIN)/python -c "from weightd.core.kinds import KINDS; KINDS.load_all()"

test: $(VENV)/group-test kernels node_modules
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/group-lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# DATA is a folder of data sets; docs/performance.md says where they come from.
bench: $(VENV)/group-peers $(addprefix $(VENV)/apart/,mlflow mlserver bentoml setfit-python)
	PATH="$$PATH:$(abspath $(VENV))/apart" $(BIN)/python -m benchmarks $(DATA) $(ARGS)

docs: $(VENV)/installed
	$(BIN)/python -m tests.reference > docs/reference.md

node_modules: package-lock.json
	npm ci --silent --no-audit --no-fund
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "weightd needs Python 3.14 or later: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) "pip>=25.1"

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/group-%: $(VENV)/installed
	$(INSTALL) --group $*
	@touch $@

# KServe's client declares that it needs an older Python, and runs on this one.
$(VENV)/apart/%-python: | $(BIN)/python
	$(PYTHON) -m venv --without-pip $@.venv
	$(BIN)/python -m pip --python $@.venv install --quiet --no-compile --ignore-requires-python --group $*
	printf '#!/bin/sh\nexec "$$0.venv/bin/python" "$$@"\n' > $@ && chmod +x $@

$(VENV)/apart/mlserver: private PYTHON = python3.12
$(VENV)/apart/%: | $(BIN)/python
	$(PYTHON) -m venv $@.venv
	$(BIN)/python -m pip --python $@.venv install --quiet --group $*
	ln -sf $*.venv/bin/$* $@
