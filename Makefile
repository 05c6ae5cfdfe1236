PYTHON ?= python3
BIN := .venv/bin

# The CuPy build that suits this machine; empty without a GPU. CUDA 13 needs driver 580 and Turing.
NVIDIA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, '/^[0-9]/ { print (int($$1) >= 580 && $$2 + 0 >= 7.5 ? "cuda13" : "cuda12") }' | sort | head -n 1)
GPU ?= $(or $(NVIDIA),$(if $(wildcard /dev/kfd),rocm))

.PHONY: install run test lint schemas

install: .venv/.has-$(or $(GPU),pocl)

run: install
	$(BIN)/runner run configs/rocblas.json $(ARGS)

test: install .venv/.has-pocl .venv/.has-test
	$(BIN)/pytest --numprocesses=auto $(ARGS)

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schemas: install
	$(BIN)/runner schema config > schemas/config.schema.json
	$(BIN)/runner schema override > schemas/override.schema.json
	$(BIN)/runner schema settings > docs/settings.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
