PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Compiling every module of every dependency takes longer than compiling those in use on first import.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable

.PHONY: demo test lint

demo: $(VENV)/.product
	$(BIN)/prefect-outliers demo

test: $(VENV)/.tools
	$(BIN)/pytest -n 2 --dist loadgroup

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.mypy-path $(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	touch $@ $(VENV)/.product
