# Every target makes the virtual environment first if it is missing.
#   make run PYTHON=path/to/python VENV=.venv-2    another Python, in an environment of its own
#   make run ARGS=--all                            arguments for the target's command

VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
PYTHON ?= $(shell for python in python3 python3.15; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null \
	&& echo $$python && break; done)

ifneq ($(wildcard ../shared/data),)
export MARKOV_DATA ?= $(abspath ../shared/data)
endif

.PHONY: run lab test test-slow lint notebooks bench book conformance gpu gpu-bundle gpu-test install install-dev

run: install
	$(BIN)/d2l-ext reproduce $(ARGS)

lab: install
	$(BIN)/d2l-ext lab $(ARGS)

test: install-dev
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

test-slow: install-dev
	$(BIN)/python -m pytest -m slow $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: install
	rm -rf build/notebooks
	$(BIN)/d2l-ext reproduce --all --strict -o build/notebooks
	cp build/notebooks/*.ipynb notebooks/

bench: install-dev
	$(PIP) install --quiet torchvision
	$(BIN)/python -m benchmarks $(ARGS)

# make book BOOK=path/to/d2l-zh ARGS="--engine torch"
book: install
	$(BIN)/python -m benchmarks.book "$(BOOK)" $(ARGS)

# make conformance MXNET=path/to/mxnet-1.9.1 ARGS="test_gluon --failed"
conformance: install-dev
	$(BIN)/python -m benchmarks.conformance "$(MXNET)" $(ARGS)

gpu: install
	$(BIN)/python -m d2l_ext.gpu

# make gpu-bundle BOOK=path/to/d2l-zh
gpu-bundle: install-dev
	$(BIN)/python -m benchmarks.gpu_host bundle $(BOOK)

# An unpacked bundle has no setup.py, and uses the host's Python.
gpu-test: $(if $(wildcard setup.py),install-dev)
	$(if $(wildcard setup.py),$(PIP) install --quiet torchvision)
	$(if $(wildcard setup.py),$(BIN)/python,python3) -m benchmarks.gpu_host test $(ARGS)

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed: pyproject.toml setup.py
	$(call install,.)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py
	$(call install,.[dev])
	@touch $@ $(VENV)/.installed

define install
	@test -x $(BIN)/pip || $(or $(PYTHON),$(error Python 3.15 or newer is needed: set PYTHON)) -m venv $(VENV)
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 15))' \
		|| { echo "$(VENV) has a Python older than 3.15: delete it and run make again." >&2; exit 1; }
	@echo "Installing into $(VENV); the first time takes a minute or two."
	$(PIP) install --quiet --editable "$(1)"
endef
