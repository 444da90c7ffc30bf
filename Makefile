# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Every target sets the toolbox up first, if need be.
KERNELS := 6.1 6.12 latest
CTEST := scripts/toolbox ctest --parallel $$(nproc) --output-on-failure --no-tests=error --timeout 120
PYTEST := scripts/toolbox pytest-3 -p no:cacheprovider --durations=5
NICE := nice -n 19

.PHONY: all demo test lint unit-tests sanitizer-tests fuzz vm-tests bench soak debug-kernel debug-tests packages stock-roots abi abi-baseline format clean

all:
	@scripts/build user
	@for kernel in $(KERNELS); do echo "Building the module for kernel $$kernel"; scripts/build module $$kernel || exit; done

demo:
	@scripts/build user ionic-model placement fill
	@scripts/vm --timeout 300 -- scripts/guest/demo </dev/null

# The VM tests leave most of a core idle, and the other steps take it at a low priority.
test: unit-tests
	@$(MAKE) --no-print-directory -j 2 vm-tests lint sanitizer-tests

lint: all
	$(NICE) scripts/toolbox scripts/lint

unit-tests: all
	$(CTEST) --test-dir build/toolbox
	$(PYTEST) abi/tests

sanitizer-tests:
	$(NICE) scripts/build fuzz $(addprefix fuzz-,admin cqe packet vfio wqe)
	$(NICE) scripts/build tsan
	$(NICE) scripts/build aarch64
	for kind in fuzz tsan aarch64; do $(CTEST) --test-dir build/$$kind -R "^$$kind" || exit; done

fuzz:
	scripts/fuzz

vm-tests: all
	$(PYTEST) vm-tests

soak: all packages stock-roots
	$(PYTEST) vm-tests -m soak

debug-kernel:
	scripts/setup/debug-kernel

debug-tests: all debug-kernel
	IONIC_DEBUG_KERNEL=1 $(PYTEST) vm-tests

packages:
	scripts/packages

stock-roots:
	scripts/setup/stock-roots

abi:
	scripts/abi-runs

abi-baseline:
	@scripts/build user ionic
	scripts/abi-baseline --update

bench: all
	scripts/toolbox bench/run

format:
	scripts/toolbox scripts/lint format

clean:
	rm -rf build
