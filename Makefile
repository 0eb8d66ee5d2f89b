# Each target sets up what it needs: Debian packages, a virtual environment in .venv, and a build in build/.
PYTHON := .venv/bin/python
LLVM := 22
# Relative paths let the builds of the packages reuse the objects of this one. A base that the user has chosen stays.
export CCACHE_BASEDIR := $(or $(shell ccache -k base_dir 2>/dev/null),$(CURDIR))
SOURCES = $(shell git ls-files '*.h' '*.cpp' '*.cu')
CTEST = ctest --parallel 2 --output-on-failure --no-tests=error
export WINEPREFIX := $(CURDIR)/build/wine
export WINEDEBUG := -all
# The share of their random draws that the slow builds make. The long tier makes more.
DRAWS := 0.1
EMULATED_DRAWS := 0.02

.PHONY: demo test test-ci test-long test-asan test-tsan test-avx512 test-aarch64 fuzz accuracy dist lint format \
	bench bench-int8 bench-interfaces bench-matmul bench-ocr bench-page module cuda plugins build-asan build-tsan build-avx512 build-aarch64 \
	test-windows build-windows tools clean
.NOTPARALLEL:

demo: module
	$(PYTHON) -m sampan ocr examples/line_finder/page.png --det examples/line_finder/model --rec examples/line_reader/model

# The quick tier. Only its first run needs a network.
test: module .venv/test.installed
	scripts/install-packages fonts-dejavu-core fonts-liberation fonts-wqy-microhei libgomp1
	cmake --build build/dev
	$(CTEST) --test-dir build/dev -LE ci
	$(PYTHON) -m pytest -q -m 'not ci and not long'

# What CI adds: the kernels that other CPUs would pick, the sanitizers, the plug-ins and the clients.
test-ci: cuda .venv/test.installed plugins test-avx512 test-aarch64 test-asan test-tsan
	scripts/install-packages fonts-dejavu-core fonts-liberation libgomp1 libgl1 libglib2.0-0 qemu-user pkgconf
	$(CTEST) --test-dir build/dev -L ci
	$(PYTHON) -m pytest -q -m 'ci and not long'

# Both tiers with more random draws, then the slow Python tests and every way to install.
test-long: DRAWS := 1
test-long: EMULATED_DRAWS := 0.1
test-long: test test-ci test-windows dist accuracy
	scripts/install-packages git chromium chromium-driver
	SAMPAN_TEST_DRAWS=3 $(CTEST) --test-dir build/dev -R unit
	for build in asan tsan aarch64; do cmake --build build/$$build --target sampan_runner || exit 1; done
	$(PYTHON) -m pytest -q -m long
	scripts/check-installs

# The C++ tests and the fuzzers' corpus under AddressSanitizer and UndefinedBehaviorSanitizer, built with Clang.
test-asan: build-asan
	SAMPAN_TEST_DRAWS=$(DRAWS) $(CTEST) --test-dir build/asan

# ThreadSanitizer cannot follow a fork of several threads, and has a thread of its own.
test-tsan: build-tsan
	SAMPAN_TEST_DRAWS=$(EMULATED_DRAWS) GTEST_FILTER='-*Fork*:*FollowsAffinity:*IdleModel*' \
		$(CTEST) --test-dir build/tsan -R unit

test-avx512: build-avx512
	SAMPAN_TEST_DRAWS=$(DRAWS) $(CTEST) --test-dir build/avx512 -R unit

test-aarch64: build-aarch64
	SAMPAN_TEST_DRAWS=$(EMULATED_DRAWS) GTEST_FILTER='Cpu*' $(CTEST) --test-dir build/aarch64 -R unit

# Wine sets itself up first, since two tests that do so at once fail or hang.
test-windows: build-windows
	wineboot --init
	SAMPAN_TEST_DRAWS=$(DRAWS) $(CTEST) --test-dir build/windows -R unit

# Each builds only what it runs. Through ccache, avx512 takes all but its own kernels from the dev build, and tsan takes
# the kernels that are not sanitized from asan.
build-asan build-tsan: PACKAGES = clang-$(LLVM) libclang-rt-$(LLVM)-dev llvm-$(LLVM)
build-avx512: PACKAGES = libsimde-dev
build-aarch64: PACKAGES = g++-aarch64-linux-gnu googletest qemu-user
build-windows: PACKAGES = g++-mingw-w64-x86-64-posix googletest wine wine64
build-windows: build/toolchains/json
build-asan: ALSO = sampan_compat_tests sampan_fuzz
build-asan build-tsan build-avx512 build-aarch64 build-windows: build-%: tools
	scripts/install-packages $(PACKAGES)
	cmake --preset $* >/dev/null
	cmake --build build/$* --target sampan_tests $(ALSO)

# Debian's copy lies among Linux's own headers.
build/toolchains/json:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge nlohmann_json

# Each reader in turn. SEEDS is a folder with further files in subfolders named after the targets.
fuzz: build-asan
	for target in legacy pir parameters onnx; do \
		scripts/fuzz $$target $(or $(MINUTES),20) $(if $(SEEDS),$(SEEDS)/$$target) || exit 1; done

# The sdist, and wheels and archives for Linux and Windows, in dist/.
dist: tools .venv/dist.installed
	scripts/install-packages g++-mingw-w64-x86-64-posix
	$(PYTHON) scripts/make_dist.py $(ARGS)

# PP-OCRv4 in int8 and bfloat16 against fp32. It fails if they are not accurate enough.
accuracy: module .venv/test.installed
	scripts/install-packages fonts-dejavu-core fonts-liberation fonts-wqy-microhei
	$(PYTHON) -m bench accuracy $(ARGS)

lint: tools build/cuda/build.ninja .venv/lint.installed build/peers .venv/vendor-plugins.done
	scripts/install-packages clang-format-$(LLVM) clang-tidy-$(LLVM)
	clang-format-$(LLVM) --dry-run --Werror $(SOURCES)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	cmake --preset lint -DSAMPAN_BENCH_PEERS=$(CURDIR)/build/peers >/dev/null
	$(PYTHON) scripts/tidy.py clang-tidy-$(LLVM) build/lint
	printf '%s\n' build/cuda/CMakeFiles/*/Unity/*.cxx | xargs -P2 -n1 clang-tidy-$(LLVM) --quiet -p build/cuda \
		--config-file=.clang-tidy --extra-arg=-Wno-error --header-filter=/plugins/cuda/

format: .venv/lint.installed
	clang-format-$(LLVM) -i $(SOURCES)
	$(PYTHON) -m ruff format

bench: module .venv/bench.installed
	scripts/install-packages fonts-dejavu-core libgomp1
	$(PYTHON) -m bench $(ARGS)

bench-int8: module .venv/bench.installed
	scripts/install-packages fonts-dejavu-core libgomp1
	$(PYTHON) -m bench int8 $(ARGS)

bench-ocr: module .venv/test.installed
	scripts/install-packages fonts-dejavu-core fonts-liberation fonts-wqy-microhei libgl1 libglib2.0-0 tesseract-ocr
	$(PYTHON) -m bench ocr $(ARGS)

bench-interfaces: module .venv/test.installed
	scripts/install-packages fonts-dejavu-core fonts-liberation fonts-wqy-microhei libgomp1 time
	cmake --build build/dev --target native_bench
	$(PYTHON) -m bench interfaces build/dev/bench/native/native_bench $(ARGS)

bench-page: module .venv/test.installed
	scripts/install-packages fonts-dejavu-core libgomp1
	$(PYTHON) -m bench page $(ARGS)

# The matmul benchmark's peers come from conda-forge, since Debian's oneDNN is too old.
build/peers:
	micromamba create -q -y -p $(CURDIR)/$@ -c conda-forge 'onednn=3' openblas

bench-matmul: module .venv/test.installed build/peers
	cmake --preset dev -DSAMPAN_BENCH_PEERS=$(CURDIR)/build/peers >/dev/null
	cmake --build build/dev --target matmul_bench
	$(PYTHON) -m bench matmul build/dev/bench/matmul/matmul_bench $(ARGS)

# Builds the Python module in place. .venv imports it from python/.
module: tools .venv/build.installed
	test -f build/dev/build.ninja || cmake --preset dev
	cmake --build build/dev --target _core

# The cuda plug-in's emulator and, where nvcc exists, the plug-in itself, for one architecture with its PTX.
cuda: build/cuda/build.ninja
	cmake --build build/cuda

build/cuda/build.ninja: | tools
	cmake -S plugins/cuda -B build/cuda -G Ninja -DSAMPAN_CUDA_EMULATOR=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
		-DSAMPAN_CUDA_PLUGIN=$(if $(shell command -v nvcc),ON,OFF) -DCMAKE_CUDA_ARCHITECTURES=75 \
		-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_FLAGS=-Werror

# The example device is built as a vendor would build it, from an installed Sampan's headers.
plugins: module .venv/vendor-plugins.done
	cmake --build build/dev
	cmake --install build/dev --prefix build/installed >/dev/null
	cmake -S plugins/example -B build/example -G Ninja -DCMAKE_PREFIX_PATH=$(CURDIR)/build/installed
	cmake --build build/example
	cmake --install build/example --prefix "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')"

.venv/vendor-plugins.done: $(wildcard include/sampan/plugin*.h include/sampan/strided.h plugins/onednn/* plugins/openvino/*) | $(PYTHON)
	$(PYTHON) -m pip install -q ./plugins/onednn ./plugins/openvino
	touch $@

tools:
	scripts/install-packages g++ cmake ninja-build ccache nlohmann-json3-dev libgtest-dev libgmock-dev \
		python3-dev python3-venv

$(PYTHON): | tools
	python3 -m venv .venv
	echo $(CURDIR)/python > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/sampan.pth"

.venv/%.installed: requirements/%.txt $(wildcard requirements/*.txt) | $(PYTHON)
	$(PYTHON) -m pip install -q -r $<
	touch $@

clean:
	rm -rf build python/sampan/*.so
