PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint wheel

demo: .venv/.core
	$(BIN)/hsimap demo --overwrite

# Passive, since idle PyTorch threads would spin and starve the other test processes.
test: .venv/.dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds a wheel, and runs the demo from a clean environment outside the checkout.
wheel:
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	mkdir "$$away/source"; tar -c --exclude __pycache__ --exclude '*.egg-info' pyproject.toml README.md LICENSE src | tar -x -C "$$away/source"; cd "$$away"; \
	$(PYTHON) -m venv clean; export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1; \
	clean/bin/pip wheel --no-deps ./source; rm -r source; clean/bin/pip install --no-compile hsimap-*.whl; \
	clean/bin/hsimap demo --quiet; \
	clean/bin/python -c "import hsimap; print(hsimap.open_comparison('sdln/indian-pines/table').methods)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/.core
