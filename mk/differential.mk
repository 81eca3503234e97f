# make differential                        `fast` against `exact` on 300 random graphs
# make differential SEED=1000 GRAPHS=50    other graphs
# make differential ISA=avx2               one instruction set, and not all that the CPU has
#
# RUNNER goes before the program, for an emulator. The graphs serve every BUILD.

VENV ?= build/venv
SEED ?= 0
GRAPHS ?= 300
GRAPH_FOLDER ?= build/graphs

DIFFERENTIAL_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/fast/differential/*.c))
GRAPH_SET = $(GRAPH_FOLDER)/$(SEED)+$(GRAPHS)

.PHONY: differential

$(BUILD)/tests/differential: $(DIFFERENTIAL_OBJECTS) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) \
	    -Wl,--wrap=plan_place_regions,--wrap=parallel_for,--wrap=worth_prefetching $^ $(LIBRARY_LIBS) -o $@

$(GRAPH_FOLDER)/%/written: $(wildcard tests/fast/random_graphs/*.py) | $(VENV)/installed
	$(call say,GEN,$(@D))PYTHONPATH=tests/fast $(VENV)/bin/python -m random_graphs $(@D) $(subst +, ,$*)
	$(QUIET)touch $@

# Five threads that spin on fewer cores would take minutes.
differential: $(BUILD)/tests/differential $(GRAPH_SET)/written
	OMP_WAIT_POLICY=passive $(RUNNER) $< $(if $(ISA),--isa $(ISA)) $(GRAPH_SET)/*.onnx
