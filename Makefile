# Each target sets up what it needs in .venv. The only requirements are python3 (3.11+) and cargo.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CORE := python/taufit/_core.abi3.so
RUST := Cargo.toml Cargo.lock $(shell find src -name '*.rs' -o -name Cargo.toml)

# One interpreter for maturin and clippy, so that neither makes cargo rebuild pyo3.
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: build demo test stress lint format docs figures bench check-install clean
.PRECIOUS: $(VENV)/group-%

build: $(CORE)

demo: $(CORE)
	$(BIN)/python examples/demo.py $(ARGS)

test: $(CORE) $(VENV)/group-test
	cargo test --release --locked
	$(BIN)/python -m pytest $(ARGS)

stress: $(CORE) $(VENV)/group-test
	for run in problems concurrency repetition capped; do \
		PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -m stress $$run $(ARGS) || exit; \
	done

# Clippy's release profile shares its build scripts and macros with the other targets.
lint: $(VENV)/group-lint
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/group-lint
	cargo fmt --all
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(CORE)
	$(BIN)/python scripts/reference.py

figures: $(CORE) $(VENV)/group-test
	$(BIN)/python scripts/figures.py
	$(BIN)/python examples/wages.py docs
	rm docs/wages.tex

bench: $(CORE) $(VENV)/peers
	$(BIN)/python -m benches.scoreboard $(ARGS)

check-install: $(VENV)/group-build
	bash scripts/check-install.sh $(BIN)

clean:
	rm -rf $(VENV) target $(CORE)

$(CORE): $(RUST) $(VENV)/group-build
	VIRTUAL_ENV="$(CURDIR)/$(VENV)" $(BIN)/maturin develop --release --locked
	touch $@

# pip reads dependency groups from version 25.1.
$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/peers: benches/scoreboard/requirements.txt $(VENV)/created
	$(BIN)/python -m pip install --quiet --requirement $<
	touch $@
