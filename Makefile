PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmark

demo: .venv/demo-installed
	$(BIN)/gym-options demo

test: .venv/dev-installed
	$(BIN)/python scripts/check.py

benchmark: .venv-benchmark/installed
	.venv-benchmark/bin/python scripts/benchmark.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# The last four peers ask for pygame and an older Gymnasium, neither of which they need here.
.venv-benchmark/installed: pyproject.toml
	$(PYTHON) -m venv .venv-benchmark
	.venv-benchmark/bin/pip install --quiet --editable ".[benchmark]"
	.venv-benchmark/bin/pip install --quiet --no-deps gymnax pynball-rl simpleoptions simpleenvs
	touch $@
