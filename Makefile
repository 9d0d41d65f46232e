STACK ?= dev
# `make up VERBOSE=1` also prints Pulumi's own output.
VERBOSE ?=
PYTHON ?= python3
# `make setup EXTRAS=aws` adds pulumi-aws, for the efs and fsx caches.
EXTRAS ?=

# Where `make test-engines` installs vLLM and SGLang.
ENGINES ?= .venv/engines

# pytest's processes. Each has an embedded cluster of its own, and takes whole files.
WORKERS ?= 3

BIN := .venv/bin
PYTEST := $(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e

.PHONY: up down setup test test-library test-real test-engines test-all generate lint linux

up: linux setup
	@KIMI_SERVING_MAKE=1 $(BIN)/kimi-serving rehearse Pulumi.$(STACK).yaml \
	  $(if $(filter-out 0,$(VERBOSE)),--verbose)

down: linux setup
	@$(BIN)/kimi-serving rehearse --down

setup: .venv/.installed
	$(if $(EXTRAS),$(INSTALL) '.[$(EXTRAS)]')

test: linux .venv/.installed-test
	$(PYTEST) -m 'not long and not library' $(ARGS)

test-library: linux .venv/.installed-test
	$(PYTEST) -m library $(ARGS)

test-real: linux .venv/.installed-test
	$(BIN)/python -m tests.real $(if $(filter tests/real/%,$(ARGS)),,tests/real) $(ARGS)

test-engines: .venv/.installed-test $(ENGINES)/.installed
	KIMI_SERVING_VLLM_PYTHON=$(ENGINES)/bin/python KIMI_SERVING_SGLANG_PYTHON=$(ENGINES)/bin/python \
	  $(BIN)/pytest tests/recipes/test_real_parsers.py $(ARGS)

test-all: linux .venv/.installed-test
	$(PYTEST) $(ARGS)

# Rewrites the snapshots, the JSON Schemas and the generated docs.
generate: .venv/.installed-test
	KIMI_SERVING_REGENERATE=1 $(BIN)/pytest -q tests/test_generated.py

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/pyright

linux:
	@test "$$(uname -s)" = Linux || { \
	  echo "The embedded cluster needs Linux. Run this in a Linux VM, container or WSL 2;"; \
	  echo "or run 'make setup', then 'pulumi up --stack dev' on kind or Docker Desktop."; \
	  exit 1; } >&2

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "Python 3.11 or later is needed. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; \
	  exit 1; } >&2
	@echo "==> Installing the Python packages into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) .
	@touch $@

# SGLang's parser runs on vLLM's dependencies, and its own need a GPU's libraries.
$(ENGINES)/.installed: Makefile
	$(PYTHON) -m venv $(ENGINES)
	$(ENGINES)/bin/pip install --quiet vllm==0.36.0
	$(ENGINES)/bin/pip install --quiet --no-deps sglang==1.0.1
	@touch $@

.venv/.installed-test: .venv/.installed
	@$(INSTALL) '.[aws,test]'
	@touch $@
