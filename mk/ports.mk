# Builds for the other platforms, made on Linux, and their checks. See docs/platforms.md.
#
#   make windows, make wasm, make macos     into $(BUILD)/windows and so on
#   make check-windows, check-wasm          under Wine; under Node and in Chromium
#   make check-macos                        compiles and links, since nothing here can run it
#   QUICK=1                                 the part of a check that CI runs
#
# Each first installs the system packages that it lacks (setup.mk).

IS_QUICK := $(filter 1,$(QUICK))

# On a new machine, ccache would only preprocess each file twice.
PORT_CACHE = $(if $(IS_QUICK),,$(shell command -v ccache))
WINDOWS_CC ?= $(PORT_CACHE) x86_64-w64-mingw32-gcc-posix
WASM_CC ?= $(PORT_CACHE) clang --target=wasm32-wasi
MACOS_CC ?= $(ZIG) cc -target aarch64-macos.11.0
ZIG := $(BUILD)/zig/ziglang/zig
PORT_PROTOBUF := $(or $(PROTOBUF_SOURCE),$(BUILD)/protobuf-c)

# Unoptimised kernels compile quickly only if their functions are not inlined.
PORT_CFLAGS ?= $(if $(IS_QUICK),-O0 -Dalways_inline=unused,-O2) $(filter -W%,$(CFLAGS))
WINDOWS := $(BUILD)/windows$(if $(IS_QUICK),-quick)
WASM := $(BUILD)/wasm$(if $(IS_QUICK),-quick)

# $(call port,FOLDER,COMPILER) runs make for another platform.
port = $(MAKE) BUILD=$(1) CC='$(2)' CFLAGS='$(PORT_CFLAGS)' PROTOBUF_SOURCE=$(PORT_PROTOBUF)

IN_WINE = WINEPREFIX=$(abspath $(BUILD)/wine) WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
IN_NODE := node --no-warnings tests/ports/run_wasi.mjs

# The tests that judge the build on Linux judge the others too, through tests/ports/remote.py.
PORT_PYTEST = KARAT_BUILD=$(abspath $(BUILD)) $(VENV)/bin/python -m pytest -q -n0 -p ports.remote
PORT_TESTS = tests/ports/check_golden_bits.py tests/models \
             $(if $(IS_QUICK),-k '$(QUICK_PORT_TESTS)',tests/backend)
QUICK_PORT_TESTS := first_release or check_windows or (test_fast_gives_the_expected and (yolox_s or depthnet_qdq or dcnv2_block))
PORT_TEST_NEEDS = all $(VENV)/installed $(if $(IS_QUICK),,$(VENV)/newest-onnx/written)

.PHONY: windows windows-wheel wasm macos check-windows check-windows-wheel check-wasm check-macos time-wasm

$(BUILD)/protobuf-c:
	tests/ports/fetch_protobuf_source.sh $@

# ---- Windows

# MinGW's GCC 12 crashes on some AVX kernels at -O0.
windows check-windows: export KERNEL_CFLAGS = $(if $(IS_QUICK),-Og)

windows: | $(PORT_PROTOBUF)
	+@$(call port,$(WINDOWS),$(WINDOWS_CC))

windows-wheel: windows $(VENV)/installed
	rm -rf $(WINDOWS)/wheel $(WINDOWS)/*.whl
	KARAT_WINDOWS=$(WINDOWS) $(VENV)/bin/pip wheel --quiet --disable-pip-version-check --no-deps \
	    --wheel-dir $(WINDOWS) .

WINDOWS_PROGRAMS := same_bits.exe serve.exe system.exe onnxruntime/client.exe

# Wine's server would otherwise start again, at a second's cost, for each program.
check-windows: $(PORT_TEST_NEEDS) | $(PORT_PROTOBUF)
	+@$(call port,$(WINDOWS),$(WINDOWS_CC)) all $(addprefix $(WINDOWS)/,$(WINDOWS_PROGRAMS))
	mkdir -p $(BUILD)/wine
	export $(IN_WINE); trap 'wineserver -k' EXIT; wineserver -p && \
	    wine $(WINDOWS)/same_bits.exe > $(WINDOWS)/hashes.txt && \
	    diff --strip-trailing-cr tests/cross/hashes.txt $(WINDOWS)/hashes.txt && \
	    KARAT_PORT=$(abspath $(WINDOWS)) KARAT_SERVER='wine $(WINDOWS)/serve.exe' \
	    $(PORT_PYTEST) tests/ports/check_windows.py $(PORT_TESTS)

# The wheel, in conda-forge's Python for Windows. NumPy 2 calls a function that Wine 8 lacks.
WINDOWS_PYTHON := $(BUILD)/windows-python

$(WINDOWS_PYTHON)/python.exe:
	$(if $(CONDA),,$(error this needs micromamba or conda))
	CONDA_SUBDIR=win-64 $(CONDA) create --yes --quiet --prefix $(abspath $(@D)) --override-channels \
	    --channel conda-forge python=3.11

check-windows-wheel: windows-wheel $(WINDOWS_PYTHON)/python.exe
	rm -rf $(WINDOWS)/packages
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --target $(WINDOWS)/packages --no-compile \
	    --platform win_amd64 --python-version 3.11 --only-binary :all: $(WINDOWS)/*.whl 'numpy<2'
	export $(IN_WINE); trap 'wineserver -k' EXIT; PYTHONPATH=$(WINDOWS)/packages \
	    wine $(WINDOWS_PYTHON)/python.exe tests/ports/windows/use_wheel.py < /dev/null 2>&1 | \
	    tee $(WINDOWS)/wheel.txt && grep -q '^OK' $(WINDOWS)/wheel.txt

check-windows: $(if $(IS_QUICK),,$(if $(CONDA),check-windows-wheel))

# ---- WebAssembly

wasm: | $(PORT_PROTOBUF)
	+@$(call port,$(WASM),$(WASM_CC))

check-wasm: $(PORT_TEST_NEEDS) | $(PORT_PROTOBUF)
	+@$(call port,$(WASM),$(WASM_CC)) all $(addprefix $(WASM)/,same_bits.wasm serve.wasm)
	$(IN_NODE) $(WASM)/same_bits.wasm > $(WASM)/hashes.txt
	diff tests/cross/hashes.txt $(WASM)/hashes.txt
	KARAT_SERVER='$(IN_NODE) $(WASM)/serve.wasm' $(PORT_PYTEST) $(PORT_TESTS)
	KARAT_SITE=$(WASM)/site node tests/ports/check_wrapper.mjs
	$(if $(IS_QUICK),,KARAT_SITE=$(WASM)/site node tests/ports/check_page.mjs)
	$(if $(IS_QUICK),,tsc --noEmit --strict --target es2020 --moduleResolution node tests/ports/uses_types.ts)

# In CPU time, against the portable kernels of a build without OpenBLAS, and against this CPU's own.
WASM_TIMED ?= ../shared/models/real/yolox_nano

time-wasm: wasm $(VENV)/installed
	+@$(MAKE) BUILD=$(BUILD)/no-blas BLAS=0 $(BUILD)/no-blas/libkarat.so
	node tests/ports/time_wasm.mjs $(WASM)/site $(WASM_TIMED)
	KARAT_LIBRARY=$(BUILD)/no-blas/libkarat.so PYTHONPATH=api/python:tests \
	    $(VENV)/bin/python tests/ports/time_native.py $(WASM_TIMED)

# ---- macOS

$(ZIG): | $(VENV)/installed
	$(call say,PIP,ziglang)$(VENV)/bin/pip install --quiet --disable-pip-version-check \
	    --target $(BUILD)/zig ziglang==0.14.1

macos check-macos: export ZIG_GLOBAL_CACHE_DIR = $(abspath $(BUILD)/zig/cache)
macos check-macos: export ZIG_LOCAL_CACHE_DIR = $(abspath $(BUILD)/zig/cache)

# Zig would add debugging information, and at -O0 a sanitizer.
macos: | $(PORT_PROTOBUF) $(ZIG)
	+@$(call port,$(BUILD)/macos,$(MACOS_CC) -g0 -fno-sanitize=undefined) MACHINE=arm64-apple-darwin

check-macos: macos
	KARAT_PORT=$(BUILD)/macos $(VENV)/bin/python -m pytest -q -n0 tests/ports/check_macos.py
