# Each target sets up what it needs. The tests also install the system's tools, where there is apt.
export PYTHON ?= python3
# Options for pytest or the fuzzer, as in: make test ARGS="-k catboost"
ARGS ?=

BIN := .venv/bin
# Into the environment that holds the target. The warning is one that setuptools gives for any editable install.
INSTALL = PYTHONWARNINGS='ignore:Editable installation' $(@D)/bin/python -m pip install --quiet
BUILD := setup.py --quiet build_ext --inplace

PYTEST = -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)
# The commit of the release that the benchmarks compare with.
EARLIER := 07e50c9

.PHONY: demo test test-simd test-lowest test-cross test-tools lint bench fuzz build clean
.NOTPARALLEL:

demo: .venv/.demo build
	$(BIN)/leaves-py predict models/churn.json models/customers.csv --keep id,city,plan --classes
	$(BIN)/leaves-py bench models/churn.json models/customers.csv

test: test-tools .venv/.dev build
	$(BIN)/python $(PYTEST)

test-simd: test-tools .venv/.dev build
	@bash .ci/needs simde qemu-aarch64 aarch64-linux-gnu-gcc mmdebstrap
	$(BIN)/python -m tests.builds.simd $(ARGS)

test-lowest: test-tools .venv/.tools
	$(BIN)/python -m tests.builds.lowest $(PYTEST)

test-cross: .venv/.tools
	$(BIN)/python -m tests.builds.cross

test-tools:
	@bash .ci/needs python compiler openmp java

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $$(find leaves_py -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
	$(BIN)/mypy

# The peers hold some libraries back, so they get an environment of their own.
bench: test-tools .venv-bench/.peers build/earlier
	@bash .ci/needs wrk qemu-aarch64 aarch64-linux-gnu-gcc mmdebstrap
	.venv-bench/bin/python $(BUILD)
	.venv-bench/bin/python -m pytest bench --earlier=build/earlier --write $(ARGS)

build/earlier:
	mkdir -p build
	git archive --prefix=earlier/ --output=$@.tar.gz $(EARLIER)
	.venv-bench/bin/python -m pip install --quiet --no-build-isolation --no-deps --target $@ $@.tar.gz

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
