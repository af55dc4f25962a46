# Each target does its own set-up. .venv is native; .venv-tfx holds real TFX (see scripts/environments.py).
NATIVE := .venv/bin/python
TFX := .venv-tfx/bin/python

# Keeps Google's libraries from looking for a cloud metadata server.
export NO_GCE_CHECK := true

.PHONY: setup data run lint test test-all bench lock clean

setup: .venv/.ready .venv-tfx/.ready

.venv/.ready: requirements/native.txt scripts/environments.py
	@python3 scripts/environments.py native
	@touch $@

.venv-tfx/.ready: requirements/tfx.txt scripts/environments.py
	@python3 scripts/environments.py tfx
	@touch $@

data:
	@python3 census_data/get_data.py

run: .venv-tfx/.ready data
	@$(TFX) -m pipelines.census.local

lint: .venv/.ready
	$(NATIVE) -m ruff check .
	$(NATIVE) -m ruff format --check .
	$(NATIVE) -m mypy

test: setup data
	$(NATIVE) -m pytest tests --ignore=tests/on_tfx -m "not heavy"
	$(TFX) -m pytest tests/on_tfx -m "not heavy"

test-all: setup data
	$(NATIVE) -m pytest tests --ignore=tests/on_tfx
	$(TFX) -m pytest tests/on_tfx

bench: setup data
	$(NATIVE) -m benchmarks

lock:
	python3 scripts/environments.py lock

clean:
	rm -rf .venv .venv-tfx build dist
