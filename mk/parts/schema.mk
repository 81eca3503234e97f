# The C code for onnx/schema.proto, generated at build time.

PROTOC_C ?= protoc-c
SCHEMA := $(BUILD)/generated/onnx/schema.pb-c
SCHEMA_OBJECTS := $(BUILD)/objects/onnx/schema.pb-c.o

$(SCHEMA).h: onnx/schema.proto
	@mkdir -p $(BUILD)/generated
	$(call say,GEN,$@)$(PROTOC_C) --c_out=$(BUILD)/generated $<

# protoc-c writes the source along with the header.
$(SCHEMA_OBJECTS): $(SCHEMA).h
	@mkdir -p $(@D)
	$(call say,CC,$(SCHEMA).c)$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $(SCHEMA).c -o $@

SCHEMA_READERS := $(filter onnx/% api/%,$(LIBRARY_SOURCES)) $(wildcard tests/*/*.c)
$(SCHEMA_READERS:%.c=$(BUILD)/objects/%.o): | $(SCHEMA).h
