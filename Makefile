# Each target sets up what it needs. They need Python 3.11+ and a C compiler; the Spark tests need Java 17+.
PYTHON ?= python3
# Options for pytest or the fuzzer, as in: make test ARGS="-k catboost"
ARGS ?=

BIN := .venv/bin
# Into the environment that holds the target. The warning is one that setuptools gives for any editable install.
INSTALL = PYTHONWARNINGS='ignore:Editable installation' $(@D)/bin/python -m pip install --quiet
BUILD := setup.py --quiet build_ext --inplace

.PHONY: demo test lint bench fuzz build clean
.NOTPARALLEL:

demo: .venv/.demo build
	$(BIN)/leaves-py predict models/churn.json models/customers.csv --keep id,city,plan --classes
	$(BIN)/leaves-py bench models/churn.json models/customers.csv

test: .venv/.dev build
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $$(find leaves_py -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
	$(BIN)/mypy

# The peers hold some libraries back, so they get an environment of their own.
bench: .venv-bench/.peers
	.venv-bench/bin/python $(BUILD)
	.venv-bench/bin/python -m pytest bench --write $(ARGS)

fuzz: .venv/.fuzz build
	$(BIN)/python -m tests.fuzz.run $(ARGS)

build: .venv/.tools
	$(BIN)/python $(BUILD)

clean:
	rm -rf build dist *.egg-info .venv .venv-bench
	find leaves_py -name '*.so' -delete

.venv/.tools .venv-bench/.tools: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: set PYTHON")'
	$(PYTHON) -m venv $(@D)
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --group build
	touch $@

.venv/.demo: .venv/.tools
	$(INSTALL) --no-build-isolation --editable '.[cli]'
	touch $@

.venv/.dev: .venv/.tools
	$(INSTALL) --no-build-isolation --editable '.[all]' --group test --group lint
	touch $@ .venv/.demo

.venv/.fuzz: .venv/.dev
	$(INSTALL) --group fuzz
	touch $@

.venv-bench/.peers: .venv-bench/.tools
	$(INSTALL) --no-build-isolation --editable '.[all]' --group bench
	touch $@
