PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
LOWEST := .venv-lowest
PYTEST := pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: app demo docs docs-examples docs-output test test-lowest lint wheel

demo: .venv/.core
	$(BIN)/hsimap demo --overwrite

app: .venv/.app
	$(BIN)/hsimap app indian-pines --out hsimap-app

# Idle threads of PyTorch and OpenBLAS would spin, and starve the other test processes.
test test-lowest: export OMP_WAIT_POLICY = passive
test test-lowest: export OPENBLAS_NUM_THREADS = 1
# Python keeps what it has compiled, for the other test processes and the commands that they start.
test test-lowest: export PYTHONDONTWRITEBYTECODE =

test: .venv/.dev
	$(BIN)/$(PYTEST)

# The tests that need no extra, on the lowest versions allowed. That Numba must not overwrite the other's cache.
# It compiles for a generic processor, on which the tuned loops must give the same results.
test-lowest: $(LOWEST)/.installed
	NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)/numba-cache" $(LOWEST)/bin/$(PYTEST) --without-extras

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/site
	@echo "Open build/site/index.html"

docs-examples: .venv/.docs
	$(BIN)/python docs/run_examples.py

docs-output: .venv/.docs
	$(BIN)/python docs/run_examples.py --write

# Builds a wheel, and runs the demo and the app from a clean environment outside the checkout.
wheel:
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	mkdir "$$away/source"; tar -c --exclude __pycache__ --exclude '*.egg-info' pyproject.toml README.md LICENSE src | tar -x -C "$$away/source"; cd "$$away"; \
	$(PYTHON) -m venv clean; export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1; \
	clean/bin/pip wheel --no-deps ./source; rm -r source; clean/bin/pip install --no-compile "$$(echo hsimap-*.whl)[app]"; \
	clean/bin/hsimap demo --quiet; clean/bin/python "$(CURDIR)/.ci/app_starts.py"; \
	clean/bin/python -c "import hsimap; print(hsimap.open_comparison('sdln/indian-pines/table').methods)"

$(LOWEST)/.installed: pyproject.toml .ci/lowest_versions.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--constraint $(LOWEST)/constraints.txt --editable ".[test]"
	touch $@

# ESLint and TypeScript, which only check the scripts of the app and the report. They need Node.js 20.19 or later.
node_modules/.installed: package.json package-lock.json
	npm ci --include=dev --no-audit --no-fund --loglevel=warn
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.app: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[app]"
	touch $@ .venv/.core

.venv/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[docs,nets]"
	touch $@ .venv/.core

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/.core .venv/.app
