PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Compiling every module of every dependency takes longer than compiling those in use on first import.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable

.PHONY: demo test lint lowest

demo: $(VENV)/.product
	$(BIN)/prefect-outliers demo

test: $(VENV)/.tools
	$(BIN)/pytest -n 2 --dist loadgroup

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.mypy-path $(BIN)/lint-imports

# The demo on the lowest versions that pyproject.toml allows. What those need in turn is as of the same time,
# since an old Prefect does not start on a new FastAPI.
lowest: $(VENV)/.tools
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --exclude-newer 2026-01-01 --editable .
	env -u PREFECT_API_URL PREFECT_HOME=$(VENV)/lowest/home XDG_CACHE_HOME=$(abspath $(VENV))/lowest/cache \
		$(VENV)/lowest/bin/prefect-outliers demo --out $(VENV)/lowest/demo

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	touch $@ $(VENV)/.product
