# `exact` must give the bits of tests/cross/hashes.txt on every build and machine.
#
#   make same-bits    this build, on each instruction set and several threads (also in `make test`)
#   make compilers    GCC at -O0 and Clang at -O3
#   make cross        64-bit ARM under qemu-user: the recorded hashes, the same bits as this machine
#                     on the ONNX node tests, and the NEON kernels of `fast` against `exact`

VENV ?= build/venv
CCACHE ?= $(shell command -v ccache)
ARM_CC ?= $(CCACHE) aarch64-linux-gnu-gcc
ARM_RUNNER ?= qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu
ARM_PROTOBUF ?= $(BUILD)/aarch64/protobuf

SAME_BITS = $(BUILD)/tests/same_bits
WARNINGS = $(filter -W%,$(CFLAGS))
ON_ARM = $(MAKE) BUILD=$(BUILD)/aarch64 CC='$(ARM_CC)' CFLAGS='-O2 $(WARNINGS)' BLAS=0 \
             LDFLAGS=-L$(ARM_PROTOBUF) RUNNER='$(ARM_RUNNER)'
NODE_TESTS = $(VENV)/lib/python*/site-packages/onnx/backend/test/data/node

.PHONY: same-bits compilers cross

$(SAME_BITS): $(BUILD)/objects/tests/cross/same_bits.o $(BUILD)/objects/tests/support/exercise.o \
              $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARY_LIBS) -o $@

test: $(if $(UNIT),,$(SAME_BITS))

same-bits: $(SAME_BITS)
	OMP_WAIT_POLICY=passive $(RUNNER) $< > $(BUILD)/hashes.txt
	diff tests/cross/hashes.txt $(BUILD)/hashes.txt

# Only the code that computes in `exact` is compiled again. The rest comes from this build.
objects_in = $(filter $(addprefix $(BUILD)/objects/,$(1)),$(LIBRARY_OBJECTS))
EXACT_OBJECTS = $(filter-out $(call objects_in,core/plan/% ops/fast/%),$(call objects_in,core/% ops/%)) \
                $(call objects_in,ops/twins/% %/twins.o)
same_bits_in = $(MAKE) BUILD=$(BUILD)/$(1)$(2) CC='$(CCACHE) $(1)' CFLAGS='$(2) $(WARNINGS)' \
                   LIBRARY_OBJECTS='$(filter-out $(EXACT_OBJECTS),$(LIBRARY_OBJECTS)) \
                                    $(EXACT_OBJECTS:$(BUILD)/%=$(BUILD)/$(1)$(2)/%)' same-bits

compilers: $(LIBRARY_OBJECTS)
	+@$(call same_bits_in,gcc,-O0)
	+@$(call same_bits_in,clang,-O3)

$(BUILD)/aarch64/protobuf/libprotobuf-c.a:
	tests/cross/fetch_protobuf.sh $(@D)

cross: $(SAME_BITS) $(ARM_PROTOBUF)/libprotobuf-c.a $(VENV)/installed
	+$(ON_ARM) same-bits
	OMP_WAIT_POLICY=passive $(SAME_BITS) $(NODE_TESTS)/*/model.onnx > $(BUILD)/nodes.txt
	OMP_WAIT_POLICY=passive $(ARM_RUNNER) $(BUILD)/aarch64/tests/same_bits \
	    $(NODE_TESTS)/*/model.onnx > $(BUILD)/aarch64/nodes.txt
	test "$$(grep -cv '^0000000000000000' $(BUILD)/nodes.txt)" -gt 1600
	diff $(BUILD)/nodes.txt $(BUILD)/aarch64/nodes.txt
	+$(ON_ARM) GRAPHS=60 differential
