# `make demo` and `make test` install whatever they need, system packages included.

# Any Python from 3.11 on; the system's is installed if there is none.
PYTHON ?= python3
BIN := .venv/bin
BUILD := build/develop
CXX_FILES = $(shell find src include python/bindings tests/cpp examples benchmarks -name '*.cc' -o -name '*.h')

export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell nproc)

.PHONY: demo test lint format bench bench-training bench-windows bench-online bench-server bench-stream \
	wheel dist check-install sanitize build system-packages test-servers clean
.NOTPARALLEL:

demo: build
	$(BIN)/python examples/flights.py

test: build test-servers
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	$(BIN)/pytest

lint: build
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	printf '%s\n' $(filter %.cc,$(CXX_FILES)) | \
		xargs -n 1 -P $(CMAKE_BUILD_PARALLEL_LEVEL) $(BIN)/clang-tidy --quiet -p $(BUILD)

format: .venv/installed
	$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: bench-training bench-windows bench-online bench-server bench-stream
bench-online bench-server bench-stream: test-servers

# For some shapes only: make bench-training SHAPES="shuffled uuid-keys"
bench-training bench-windows bench-online bench-server bench-stream: bench-%: build
	$(BIN)/python -m benchmarks.$* $(SHAPES)

# The wheel carries the system libraries that it links, and finds Arrow in the pyarrow wheel.
wheel: build
	rm -rf dist build/wheel
	$(BIN)/pip wheel --quiet --no-deps --no-build-isolation -w build/wheel . \
		-Cbuild-dir=$(BUILD) -Ccmake.define.FEATUREWELL_TESTS=ON
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --exclude 'libarrow*' --exclude 'libparquet*' \
		-w dist build/wheel/*.whl

# The C++ SDK and the server with every library that they need, for a machine that has no Python.
dist: wheel
	$(BIN)/python scripts/pack-sdk dist/*.whl dist/featurewell-sdk.tar.gz

check-install: dist
	PYTHON=$(abspath $(BIN)/python) scripts/check-install dist/*.tar.gz dist/*.whl "git+file://$(CURDIR)"

# The C++ tests and the server under sanitizers; SANITIZE=thread for races.
SANITIZE ?= address,undefined
SANITIZED = build/sanitize-$(shell echo $(SANITIZE) | tr , -)
sanitize: export ARROW_DEFAULT_MEMORY_POOL = system
sanitize: export TSAN_OPTIONS = suppressions=$(abspath tests/cpp/uninstrumented.supp)
sanitize: build test-servers
	cmake -S . -B $(SANITIZED) -G Ninja -DFEATUREWELL_TESTS=ON -DFEATUREWELL_SANITIZE=$(SANITIZE) \
		-DPython_EXECUTABLE=$(abspath $(BIN)/python) -Dnanobind_DIR=$$($(BIN)/python -m nanobind --cmake_dir)
	cmake --build $(SANITIZED) --target engine_tests featurewell-server
	$(SANITIZED)/tests/cpp/engine_tests --gtest_brief=1
	FEATUREWELL_SERVER=$(abspath $(SANITIZED)/featurewell-server) $(BIN)/pytest tests/python/server

build: .venv/installed
	@test -d $(BUILD) || echo "Building featurewell for the first time. This takes a few minutes."
	@$(BIN)/pip install --quiet --no-build-isolation --editable . \
		-Cbuild-dir=$(BUILD) -Ccmake.define.FEATUREWELL_TESTS=ON

.venv/installed: pyproject.toml | system-packages
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Set PYTHON to 3.11 or later.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --group dev
	touch $@

system-packages:
	@scripts/install-system-packages

test-servers: build/feast/installed build/kvrocks build/opensearch
	@scripts/install-system-packages --for-tests
	@test -d build/kafka || mvn --quiet --batch-mode --file testbed/kafka.pom.xml \
		dependency:copy-dependencies -DoutputDirectory=$(abspath build/kafka)

# These come from conda-forge. Without micromamba, their tests are skipped.
build/kvrocks: PACKAGE = kvrocks
build/opensearch: PACKAGE = --no-deps opensearch=2.19
build/kvrocks build/opensearch:
	@! command -v micromamba >/dev/null || \
		micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge $(PACKAGE)

# Feast gets the system's Python if there is one, which is usually the best optimised.
build/feast/installed: pyproject.toml | system-packages
	$(firstword $(wildcard /usr/bin/python3) $(PYTHON)) -m venv build/feast
	build/feast/bin/pip install --quiet --upgrade pip
	build/feast/bin/pip install --quiet --group feast
	touch $@

clean:
	rm -rf .venv build dist
