# `make demo` and `make test` work on a fresh machine: each target sets up what it needs.

VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# The wheel and the C++ tests share this folder, so that the engine is compiled once.
BUILD := build/cmake
CXX_FILES = $(shell find src include python tests bench examples -name '*.[ch]' -o -name '*.cc' -o -name '*.hpp')

# Paths relative to the checkout let the tests' builds of a clone reuse the compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
ifeq ($(shell uname),Darwin)
# Homebrew keeps clang-format and clang-tidy off the path.
export PATH := $(PATH):$(shell brew --prefix 2>/dev/null)/opt/llvm/bin
endif

.PHONY: demo setup wheel install build test test-cpp test-python test-versions lint format bench clean
ifndef SIDE_BY_SIDE
.NOTPARALLEL:
endif

demo: install
	$(BIN)/python demo/compare.py

setup:
	@scripts/install-system-packages
	@$(MAKE) --no-print-directory --silent $(VENV)/.complete

$(VENV)/.complete: pyproject.toml
	test -x $(BIN)/pip || scripts/create-venv $(VENV)
	$(PIP) install --quiet 'pip>=25.1'
	$(PIP) install --group dev
	touch $@

wheel: setup
	rm -rf dist
	$(PIP) wheel . --verbose --no-deps --no-build-isolation --wheel-dir dist -C build-dir=$(BUILD) \
	  -C cmake.define.WOOTZ_BUILD_TESTS=ON -C cmake.define.WOOTZ_BUILD_BENCHMARKS=ON

install: wheel
	$(PIP) install --quiet --force-reinstall --no-deps dist/wootz-*.whl

# The C++ tests and benchmarks, which the wheel does not need.
build: wheel
	cmake --build $(BUILD)

# The linters run beside the tests, in the time that those leave idle.
test: build install
	@$(MAKE) --no-print-directory --jobs=2 SIDE_BY_SIDE=yes $(addprefix --old-file=,wheel $^) lint test-cpp test-python

test-cpp: build
	ctest --test-dir $(BUILD) --parallel 2 --output-on-failure --no-tests=error

test-python: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(PYTEST_FLAGS)

test-versions: wheel
	$(PIP) install --quiet uv
	scripts/test-versions $(BIN) dist/wootz-*.whl $(VERSIONS)

# What is too slow for CI. Each part is a target of its own, which adds itself to this one.
.PHONY: test-deep test-sanitizers test-address test-thread test-fuzz
test-deep: test-sanitizers test-fuzz
test-sanitizers: test-address test-thread

.PHONY: build-address build-thread
build-address: SANITIZE := address,undefined,float-cast-overflow
build-thread: SANITIZE := thread
build-address build-thread: build-%: setup
	cmake -S . -B build/$* -G Ninja -DWOOTZ_BUILD_TESTS=ON -DWOOTZ_SANITIZE=$(SANITIZE)
	cmake --build build/$* --target engine_test tensorflow_test api_test

test-address test-thread: test-%: build-%
	ctest --test-dir build/$* --parallel 2 --output-on-failure --no-tests=error

# Each seed gives the fuzzers of graphs and of files 20 times CI's count of cases.
SEEDS ?= 1 2
test-fuzz: build-address
	for seed in $(SEEDS); do for program in tensorflow api; do \
	  _WOOTZ_TEST_FUZZ=$$seed build/address/tests/cpp/$${program}_test --gtest_filter='*Fuzzer.*' || exit; \
	done; done

# Each check runs, even when one before it misses.
.PHONY: test-endurance
test-deep: test-endurance
test-endurance: install
	cmake --build $(BUILD) --target wootz_large_graphs
	@status=0; \
	$(BUILD)/bench/wootz_large_graphs || status=1; \
	for check in growth soak leftovers contention; do $(BIN)/python bench/$$check.py || status=1; done; \
	exit $$status

# For Apple silicon, from Debian: the kernels run under an emulator, and the libraries are built for macOS.
.PHONY: test-arm test-macos-build
ifeq ($(shell uname),Linux)
test-deep: test-arm test-macos-build
endif

test-arm:
	scripts/test-arm

test-macos-build: setup
	scripts/test-macos-build $(BIN)

lint: wheel
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	nice -n 19 $(BIN)/python scripts/tidy.py $(BUILD)

format: setup
	@echo clang-format; clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# Each benchmark runs, even when one before it misses its target. The race needs DATA: see bench/README.md.
DATA ?= $(WOOTZ_TEST_DATA)
TORCH_FLAG = $(if $(TORCH),--torch "$(TORCH)")
bench: install build
	@status=0; \
	$(BUILD)/bench/wootz_kernels || status=1; \
	$(BIN)/python bench/recurrent_sweep.py --kernels $(BUILD)/bench/wootz_kernels || status=1; \
	$(BIN)/python bench/model_sweep.py --kernels $(BUILD)/bench/wootz_kernels || status=1; \
	$(BIN)/python bench/faults.py || status=1; \
	$(BIN)/python bench/native.py $(BUILD)/bench/wootz_native --data "$(DATA)" $(TORCH_FLAG) || status=1; \
	$(BIN)/python bench/inference.py --data "$(DATA)" $(TORCH_FLAG) || status=1; \
	if [ -n "$(DATA)" ]; then \
	  $(BIN)/python bench/race.py --data "$(DATA)" $(TORCH_FLAG) $(RACE_FLAGS) || status=1; \
	  $(BIN)/python bench/images.py --data "$(DATA)" || status=1; \
	else echo "The race and the training from folders were skipped: they need DATA=FOLDER (see bench/README.md)."; fi; \
	exit $$status

clean:
	rm -rf build dist
