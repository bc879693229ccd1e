PYTHON ?= python3
BIN := .venv/bin
# Without compiled bytecode, every worker's imports take three times as long.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
	--constraints constraints.txt
DEMO_OUT ?= demo

.PHONY: setup demo models test test-cluster test-wheel lint format bench peers constraints

setup: .venv/.dev

demo: .venv/.demo
	$(BIN)/python -m ray_pipeline.demo --out "$(DEMO_OUT)" $(if $(AUDIO),--audio "$(AUDIO)")

# Tests run with no network, so everything they load is fetched first.
models: setup
	$(BIN)/python scripts/fetch-test-models
	$(BIN)/python scripts/fetch-speaker-test-weights

test: models
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/loopback-only python -m pytest $(ARGS)

test-cluster: models
	scripts/test-cluster $(ARGS)

test-wheel: models
	scripts/test-wheel

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/.demo
	$(BIN)/python -m benchmarks.throughput $(if $(AUDIO),--audio "$(AUDIO)") $(ARGS)

# They need older torch and transformers than Vorba does, so they get an environment of their own.
peers: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .tools/peers
	$(BIN)/uv pip install --quiet --python .tools/peers/bin/python --compile-bytecode \
		'nemo-curator[audio-cpu]==1.4.0' whisperx==3.8.6 rapidfuzz

# Keeps the versions that are pinned; ARGS=--upgrade moves them.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[$*]'
	@touch $@
