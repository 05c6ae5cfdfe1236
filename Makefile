PYTHON ?= python3
BIN := .venv/bin

# The CuPy build that suits this machine's driver; empty without a GPU.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
GPU ?= $(if $(CUDA_MAJOR),$(if $(filter 12,$(CUDA_MAJOR)),cuda12,cuda13),$(if $(wildcard /dev/kfd),rocm))
EXTRAS := $(or $(GPU),pocl)

.PHONY: run test lint schemas

run: .venv/.has-$(EXTRAS)
	$(BIN)/runner run configs/rocblas.json $(ARGS)

test: .venv/.has-$(EXTRAS) .venv/.has-pocl .venv/.has-test
	$(BIN)/pytest $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: .venv/.has-$(EXTRAS)
	$(BIN)/runner schema config > schemas/config.schema.json
	$(BIN)/runner schema override > schemas/override.schema.json

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
