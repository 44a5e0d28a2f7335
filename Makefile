PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install-gpu test-gpu

demo: .venv/base.stamp
	$(BIN)/geoinfer classify sample_scenes/sentinel2.tif --overwrite

test: .venv/dev.stamp
	$(BIN)/pytest

install-gpu:
	PYTHON=$(PYTHON) sh docker/install-gpu.sh .venv --editable '.[gpu]'
	touch .venv/base.stamp

test-gpu: .venv/dev.stamp
	@if nvidia-smi -L >/dev/null 2>&1; then $(MAKE) .venv/gpu.stamp; fi
	$(BIN)/pytest -m gpu tests/gpu

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@

.venv/gpu.stamp: .venv/dev.stamp
	PYTHON=$(PYTHON) sh docker/install-gpu.sh .venv --editable '.[gpu,train,dev]'
	touch .venv/base.stamp $@
