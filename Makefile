PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -q -n 2 --dist loadfile

# These are compiled as for users. The others are not optimised, which is quicker.
NUMERICAL := tests/core tests/training tests/formats tests/estimators/test_generative.py \
	tests/test_compilation.py tests/cases/test_predictions.py

# Python 3.13 gets a newer JAX. These use its private names, its random keys and its compiler.
ON_NEWER_JAX := tests/core/test_randomness.py tests/training/test_loop.py \
	tests/formats/test_formats.py::test_old_files tests/test_processes.py \
	tests/scale/test_machines.py::test_joining_too_late \
	tests/scale/test_machines.py::test_a_killed_worker_ends_the_job_and_it_resumes \
	tests/scale/test_machines.py::test_sigterm_ends_rank_0_and_the_other_machine_says_so \
	tests/cli/test_commands.py::test_a_file_without_a_header_may_lack_its_target

.PHONY: demo test test-3.13 lint docs

demo: .venv/installed
	$(BIN)/deepbelief demo

test: .venv/installed
	$(BIN)/$(PYTEST) --optimised $(NUMERICAL)
	$(BIN)/$(PYTEST) $(addprefix --ignore=,$(NUMERICAL))

test-3.13: .venv-3.13/installed
	.venv-3.13/bin/python -c "import jax; print('JAX', jax.__version__)"
	.venv-3.13/bin/$(PYTEST) --optimised $(ON_NEWER_JAX)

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

# A python3.13 on PATH may be a version manager's stub, so it has to run to count.
.venv-3.13/installed: pyproject.toml
	rm -rf $(@D)
	@{ python3.13 -c '' 2>/dev/null && python3.13 -m venv $(@D); } \
	  || micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" \
	       --override-channels --channel conda-forge python=3.13 pip \
	  || { echo "Python 3.13 is needed: put a working python3.13 or micromamba on PATH." >&2; exit 1; }
	$(@D)/bin/python -m pip install --quiet --editable '.[images]' pytest pytest-xdist
	touch $@
