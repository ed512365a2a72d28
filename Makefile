PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LINTERS := node_modules/.package-lock.json
PAGE := oneply/board_app/page

.PHONY: setup demo test test-all test-clusters test-cuda-compile test-pytorch lint stockfish chromium pins

setup: $(INSTALLED) stockfish

demo: setup
	$(BIN)/oneply demo

test: lint chromium
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-all: lint chromium
	$(BIN)/pytest -n 2 --dist worksteal

test-clusters: setup .clusters/installed
	tests/clusters/run .clusters -v

test-cuda-compile: .venv-cuda/installed
	JAX_PLATFORMS=cpu .venv-cuda/bin/pytest -n 2 --dist worksteal tests/cuda

.venv-cuda/installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-cuda
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-cuda/bin/python --constraint constraints.txt \
		--editable '.[cuda,dev]'
	touch $@

test-pytorch: setup .venv-pytorch/installed
	.venv-pytorch/bin/pytest tests/test_pytorch_example.py

.venv-pytorch/installed: $(INSTALLED)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-pytorch
	$(BIN)/uv pip install --quiet --python .venv-pytorch/bin/python --constraint constraints.txt \
		--editable '.[dev]' torch onnxscript
	touch $@

.clusters/installed: tests/clusters/install tests/clusters/pom.xml | $(INSTALLED)
	tests/clusters/install .clusters

lint: setup $(LINTERS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/eslint $(PAGE)
	node_modules/.bin/prettier --check --log-level warn '$(PAGE)/*.js'

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "oneply needs Python 3.11 to 3.14: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install-package python3-venv
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

stockfish: $(INSTALLED)
	@$(BIN)/python -c 'from oneply.engines.stockfish import find_stockfish; find_stockfish()' 2>/dev/null || scripts/install-package stockfish

chromium: $(INSTALLED)
	@$(BIN)/python -c 'from oneply.bench.browser import find_chromium; find_chromium()' 2>/dev/null || scripts/install-package chromium

$(LINTERS): package-lock.json
	@command -v npm >/dev/null || scripts/install-package npm
	npm ci --silent --ignore-scripts --no-audit --no-fund

# Rewrites the pinned versions, for every supported Python and platform.
pins: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate pyproject.toml -o constraints.txt
