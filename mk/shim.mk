# $(BUILD)/onnxruntime/libonnxruntime.so: ONNX Runtime's C API on Karat (docs/switching.md).
# `make install` leaves it out, so it never lands on a real ONNX Runtime.

SHIM := $(BUILD)/onnxruntime/libonnxruntime.so
SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(sort $(wildcard shim/*.c)))
SHIM_VERSIONS := $(BUILD)/generated/onnxruntime_versions.map

all: $(SHIM) $(BUILD)/onnxruntime/capi/libonnxruntime.so

$(SHIM_OBJECTS): FILE_CFLAGS += -Iapi

# A program asks for OrtGetApiBase@VERS_1.x.y, of the release that it was linked against. The loader
# needs that version to exist, and then takes a symbol that has none.
$(SHIM_VERSIONS): shim/abi.h
	@mkdir -p $(@D)
	@awk '$$2 == "ORT_API_VERSION" { print "VERS_1.0 {};"; \
	    for (x = 0; x <= $$3; x++) for (y = 0; y < 10; y++) print "VERS_1." x "." y " {};" }' $< > $@

# It holds all of Karat, so that it can be copied alone. OpenMP's threads outlive a dlclose.
$(SHIM).1: $(SHIM_OBJECTS) $(BUILD)/libkarat.a $(SHIM_VERSIONS)
	@mkdir -p $(@D)
	$(call say,LINK,$(SHIM))$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,nodelete \
	    -Wl,--exclude-libs,ALL,--version-script,$(SHIM_VERSIONS) \
	    $(filter %.o %.a,$^) $(LIBRARY_LIBS) -o $@

$(SHIM): $(SHIM).1
	$(QUIET)ln -sf $(<F) $@

# Where ONNX Runtime's Python package has it, and other packages look for it.
$(BUILD)/onnxruntime/capi/libonnxruntime.so: $(SHIM).1
	@mkdir -p $(@D)
	$(QUIET)ln -sf ../$(<F) $@

# Its unit test is linked against it, as a program would be.
$(BUILD)/tests/test_shim: $(SHIM).1
$(BUILD)/tests/test_shim: private LIBRARY_LIBS += -Wl,-rpath,$(abspath $(dir $(SHIM)))

# make check-shim   holds it against the header and the library of conda-forge's onnxruntime-cpp, or
#                   against those under ONNXRUNTIME_PREFIX. check-packaging includes it, given conda.

ONNXRUNTIME_PREFIX ?= $(BUILD)/switch/onnxruntime-cpp

.PHONY: check-shim

check-shim: $(SHIM) $(BUILD)/$(SONAME) $(VENV)/installed | $(ONNXRUNTIME_PREFIX)/include
	KARAT_BUILD=$(BUILD) ONNXRUNTIME_PREFIX=$(abspath $(ONNXRUNTIME_PREFIX)) \
	    $(VENV)/bin/python -m pytest -n0 tests/switch/check_c_api.py

$(BUILD)/switch/onnxruntime-cpp/include:
	$(if $(CONDA),,$(error this needs micromamba, conda or ONNXRUNTIME_PREFIX))
	$(CONDA) create --yes --quiet --prefix $(abspath $(@D)) --override-channels \
	    --channel conda-forge 'onnxruntime-cpp=1.24.2=*cpu'

check-packaging: $(if $(CONDA),check-shim)
