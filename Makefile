PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -q -n 2 --dist loadfile

# These are compiled as for users. The others are not optimised, which is quicker.
NUMERICAL := tests/core tests/training tests/formats tests/estimators/test_generative.py \
	tests/test_compilation.py tests/cases/test_predictions.py

# .python-version stays at 3.14 until CatBoost is built for 3.15. These are repeated on 3.15.
ON_NEWEST_PYTHON := tests/formats tests/cli/test_commands.py::test_next_weeks_file \
	tests/data/test_descriptors.py

.PHONY: demo test test-3.15 lint docs

demo: .venv/installed
	$(BIN)/deepbelief demo

test: .venv/installed
	$(BIN)/$(PYTEST) --optimised $(NUMERICAL)
	$(BIN)/$(PYTEST) $(addprefix --ignore=,$(NUMERICAL))

test-3.15: .venv-3.15/installed
	.venv-3.15/bin/$(PYTEST) --optimised $(ON_NEWEST_PYTHON)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/build_api.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv-3.15/installed: pyproject.toml
	PYENV_VERSION=3.15 python3.15 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[images]' openpyxl pytest pytest-xdist
	touch $@
