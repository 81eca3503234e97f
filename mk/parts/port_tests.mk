# The programs that mk/ports.mk runs on another platform. Each of mk/systems/ that has them sets
# PROGRAM, their suffix, and SERVED_BY, what the server is linked with.

ifneq ($(PROGRAM),)
$(BUILD)/objects/tests/%.o: FILE_CFLAGS += -Iapi

$(BUILD)/same_bits$(PROGRAM): $(addprefix $(BUILD)/objects/tests/,cross/same_bits.o support/exercise.o)
$(BUILD)/serve$(PROGRAM): $(BUILD)/objects/tests/ports/serve.o

.SECONDEXPANSION:
$(BUILD)/same_bits$(PROGRAM): $$(LIBRARY_OBJECTS)
$(BUILD)/serve$(PROGRAM): $$(SERVED_BY)

$(BUILD)/same_bits$(PROGRAM) $(BUILD)/serve$(PROGRAM):
	$(call say,LINK,$@)$(CC) $(LDFLAGS) $^ $(LIBRARY_LIBS) -o $@
endif
