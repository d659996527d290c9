PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test docs benchmarks

# The main job, on synthetic drives. Needs no data and no torch.
demo: $(VENV)/.core
	$(BIN)/beamsim build --demo --sparse 64,32,16 --fov 48,32 --out demo-shards

# The manual as a site: open build/site/index.html. Any warning, such as a broken link, is an error.
docs: $(VENV)/.everything
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/site

# The tests include the manual's examples. Set BEAMSIM_TEST_DATA to run those on real data too.
test: $(VENV)/.everything docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# The tables of docs/speed.md: on the demo, or on the real samples if BEAMSIM_TEST_DATA is set.
benchmarks: $(VENV)/.everything
	$(BIN)/python -m benchmarks $(if $(BEAMSIM_TEST_DATA),--data "$(BEAMSIM_TEST_DATA)")

# Tries everything that uses a GPU, on the demo, and writes build/gpu-check.txt for you to send us.
.PHONY: gpu-check
gpu-check: $(VENV)/.everything
	$(BIN)/python -m benchmarks.gpu_check

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.everything: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[models,ros,argoverse,ply,dask,docs,dev]"
	touch $@
