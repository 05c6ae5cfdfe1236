PYTHON ?= python3
BIN := .venv/bin

# The CuPy build that suits this machine; empty without a GPU. CUDA 13 needs driver 580 and Turing.
NVIDIA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, '/^[0-9]/ { print (int($$1) >= 580 && $$2 + 0 >= 7.5 ? "cuda13" : "cuda12") }' | sort | head -n 1)
GPU ?= $(or $(NVIDIA),$(if $(wildcard /dev/kfd),rocm))
POCL := .venv/.has-pocl $(if $(shell command -v cc),,.venv/linker/ld)
DEVICE := $(if $(GPU),.venv/.has-$(GPU),$(POCL))

.PHONY: install run test lint schemas

install: $(DEVICE)

run: install
	$(BIN)/runner run configs/rocblas.json $(ARGS)

test: install $(POCL) .venv/.has-test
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

# PoCL links each kernel that it builds, and Zig's wheel has a linker. The libraries (-l) are left to load time.
.venv/linker/ld: | .venv/.has-linker
	@mkdir -p $(@D)
	@printf '%s\n' '#!/bin/sh' 'for word; do shift; case $$word in -l*) ;; *) set -- "$$@" "$$word" ;; esac; done' \
		'exec "$${0%/*}/../bin/python" -m ziglang ld.lld "$$@"' > $@
	@chmod +x $@
