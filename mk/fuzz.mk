# make fuzz FUZZ=NAME [FUZZ_SECONDS=600]   runs tests/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan
#
# It starts from what tests/fuzz/seed_NAME.py writes, and from tests/fuzz/findings/NAME. An input
# that fails lands in $(BUILD)/fuzz. Once the fault is mended, move it to the findings, which
# `make test` replays.

FUZZ ?= model
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
# Tracing comparisons would take most of the time in the kernels.
FUZZ_CFLAGS := -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
               -fno-sanitize-coverage=trace-cmp -Wno-pass-failed
FUZZ_CORPUS = $(BUILD)/fuzz/corpus/$(FUZZ)

.PHONY: fuzz

# Each target lists its code in FUZZ_OBJECTS_NAME, and any flags for the linker in FUZZ_LIBS_NAME.
FUZZ_OBJECTS_model = $(LIBRARY_OBJECTS) \
                     $(addprefix $(BUILD)/objects/tests/,support/exercise.o fuzz/separate_regions.o)
FUZZ_LIBS_model = -Wl,--wrap=plan_place_regions
FUZZ_OBJECTS_compiled = $(FUZZ_OBJECTS_model)
FUZZ_LIBS_compiled = $(FUZZ_LIBS_model)

# The command's objects go through an archive, which leaves out those that no reader needs. Some of
# them call into the command's main file, which a fuzzer lacks.
FUZZED_TOOLS = $(filter $(BUILD)/objects/tools/%,$^)

.SECONDEXPANSION:
$(BUILD)/fuzz_%: $(BUILD)/objects/tests/fuzz/fuzz_%.o $$(FUZZ_OBJECTS_$$*)
	$(QUIET)rm -f $@.a && $(AR) rcs $@.a $(FUZZED_TOOLS)
	$(call say,LINK,$@)$(CC) $(CFLAGS) -fsanitize=fuzzer $< $@.a $(filter-out $< $(FUZZED_TOOLS),$^) \
	    $(FUZZ_LIBS_$*) $(LIBRARY_LIBS) -o $@

fuzz: all
	$(MAKE) $(VENV)/installed
	$(MAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' BLAS=0 $(BUILD)/fuzz/fuzz_$(FUZZ)
	mkdir -p $(FUZZ_CORPUS)
	KARAT=$(BUILD)/karat KARAT_BUILD=$(abspath $(BUILD)) KARAT_LIBRARY=$(BUILD)/$(SONAME) \
	    PYTHONPATH=api/python:tests:tests/fast \
	    $(VENV)/bin/python tests/fuzz/seed_$(FUZZ).py $(FUZZ_CORPUS)
	$(BUILD)/fuzz/fuzz_$(FUZZ) -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -artifact_prefix=$(BUILD)/fuzz/$(FUZZ)- $(FUZZ_CORPUS) $(wildcard tests/fuzz/findings/$(FUZZ))
