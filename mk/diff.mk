# The style and the script of the page that `karat diff --html` writes are built into the command.

$(BUILD)/objects/tools/render/diff/page.o: tools/render/diff/page.css tools/render/diff/page.js

# For `make fuzz FUZZ=dump` and `FUZZ=bundle`: the command without its entry points.
READER_FOLDERS := $(addprefix $(BUILD)/objects/tools/,cli formats model render)
READER_OBJECTS = $(filter $(addsuffix /%,$(READER_FOLDERS)),$(COMMAND_OBJECTS))
FUZZ_OBJECTS_bundle = $(READER_OBJECTS) $(BUILD)/libkarat.a
FUZZ_OBJECTS_dump = $(BUILD)/objects/tests/support/exercise.o $(FUZZ_OBJECTS_bundle)
FUZZ_LIBS_bundle = $(COMMAND_LIBS)
FUZZ_LIBS_dump = $(COMMAND_LIBS)
$(BUILD)/objects/tests/fuzz/fuzz_bundle.o $(BUILD)/objects/tests/fuzz/fuzz_dump.o: FILE_CFLAGS += $(COMMAND_CFLAGS)

# karat.diff_module needs PyTorch, so `make test` skips its tests.
.PHONY: check-hooks

check-hooks: all | $(TORCH_PYTHON)
	KARAT_BUILD=$(BUILD) $(TORCH_PYTHON) -m pytest tests/golden/test_torch_hooks.py
