PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench docs

# Exit code 1 is a breach, which is what the demo is for. Anything else means that it went wrong.
demo: .venv/.local
	@$(BIN)/python -m orchestrator run configs/demo.yaml; test $$? -eq 1

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto -rfE
	@echo "Not run: .ci/oldest (the oldest dependencies, an agent on Python 3.9) and .ci/install (a wheel, a Git install)."
	@echo "On Debian, .ci/run installs Chromium, starts Temporal, and runs these tests and both of those."

docs: .venv/.dev
	$(BIN)/python -m docs.generate

bench: .venv/.dev
	@for name in speed rules pool interfaces features tokens checks reports viewer review history scan learning chaos; do $(BIN)/python -m benchmarks.$$name || exit; done

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
