BIN := .venv/bin
LOCAL_UV := build/uv/bin/uv
UV := $(if $(shell command -v uv),uv,$(LOCAL_UV))

# The tests start many Pythons, and each would compile JAX's and pandas's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest lint site

demo: .venv/installed
	$(BIN)/jhz simulate -o demo/zone
	$(BIN)/jhz run demo/zone/zone.vcf.gz --samples demo/zone/samples.csv --parents west east -o demo/out

test: lint site pytest

pytest: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --durations 15

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

site: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site

# uv finds the interpreter that .python-version names, or downloads it.
.venv/installed: pyproject.toml .python-version | $(filter $(LOCAL_UV),$(UV))
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --upgrade --python $(BIN)/python --editable '.[dev,site]'
	touch $@

# Any python3 can install uv. In this directory, pyenv's would fail if pyenv lacks .python-version.
$(LOCAL_UV):
	cd / && python3 -m venv "$(CURDIR)/build/uv"
	build/uv/bin/pip install --quiet uv
