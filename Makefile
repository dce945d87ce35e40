# Each target sets up what it needs in .venv. The only requirements are python3 (3.11+) and cargo.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
NEWEST := .venv-newest
PYTEST_ARGS = --numprocesses 2 --dist worksteal $(ARGS)
CORE := python/taufit/_core.abi3.so
RUST := Cargo.toml Cargo.lock $(shell find src -name '*.rs' -o -name Cargo.toml)

# One interpreter for maturin and clippy, so that neither makes cargo rebuild pyo3.
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

# pip compiles no bytecode below, so Python must cache it for the modules that are imported.
unexport PYTHONDONTWRITEBYTECODE

# Idle BLAS threads would spin against the other test process.
test-python test-lowest test-newest: export OPENBLAS_NUM_THREADS := 1

.DEFAULT_GOAL := build
.PHONY: build demo tools test test-rust test-python test-lowest test-newest test-arm stress
.PHONY: lint lint-rust lint-python format docs figures bench check-install clean
.PRECIOUS: $(VENV)/group-%

build: $(CORE)

demo: $(CORE)
	$(BIN)/python examples/demo.py $(ARGS)

tools: $(VENV)/group-build $(VENV)/group-test $(VENV)/group-lint $(VENV)/group-docs

test: test-rust test-python

# With the extension's features, cargo reuses every crate that maturin compiled.
test-rust: $(CORE)
	cargo test --release --locked --workspace --exclude taufit-benches --features python

# Needs Rust's standard library for aarch64, and Debian's gcc-aarch64-linux-gnu and qemu-user.
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-arm:
	cargo test --release --locked --workspace --exclude taufit-benches --target aarch64-unknown-linux-gnu $(ARGS)

test-python: $(CORE) $(VENV)/group-test
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# The oldest Python, and the oldest version of each dependency that pyproject.toml allows.
# The oldest matplotlib sets off warnings in a later pyparsing, and the tests make warnings errors.
test-lowest: $(CORE) $(VENV)/group-uv
	$(BIN)/uv venv --quiet --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --all-extras --group test 'pyparsing==3.1.*'
	PYTHONPATH="$(CURDIR)/python" $(LOWEST)/bin/python -m pytest $(PYTEST_ARGS)

# Another Python, such as `make test-newest PYTHON=python3.15`, with the newest dependencies.
test-newest: $(CORE) $(VENV)/group-uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(NEWEST)
	$(BIN)/uv pip install --python $(NEWEST) --requirements pyproject.toml --all-extras --group test
	PYTHONPATH="$(CURDIR)/python" $(NEWEST)/bin/python -m pytest $(PYTEST_ARGS)

stress: $(CORE) $(VENV)/group-test
	for run in problems real concurrency repetition capped changing pauses; do \
		PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -m stress $$run $(ARGS) || exit; \
	done

lint: lint-rust lint-python

# Clippy's release profile shares its build scripts and macros with the other targets.
lint-rust: $(VENV)/created
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets --all-features -- -D warnings

lint-python: $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

format: $(VENV)/group-lint
	cargo fmt --all
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# docs/api holds the pages that Sphinx writes for each name; one for a name that is gone would fail.
docs: $(CORE) $(VENV)/group-docs
	rm -rf docs/api
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs auto docs docs/_build
	@echo "Open docs/_build/index.html"

figures: $(CORE) $(VENV)/group-test
	$(BIN)/python scripts/figures.py $(ARGS)

bench: $(CORE) $(VENV)/peers
	$(BIN)/python -m benches.scoreboard $(ARGS)

check-install: $(VENV)/group-build
	bash scripts/check-install.sh $(BIN)

clean:
	rm -rf $(VENV) $(LOWEST) $(NEWEST) target docs/_build docs/api $(CORE)

$(CORE): $(RUST) $(VENV)/group-build
	VIRTUAL_ENV="$(CURDIR)/$(VENV)" $(BIN)/maturin develop --release --locked
	touch $@

# pip reads dependency groups from version 25.1.
$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(BIN)/python -m pip install --quiet --no-compile --group $*
	touch $@

$(VENV)/peers: benches/scoreboard/requirements.txt $(VENV)/created
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@
