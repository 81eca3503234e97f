# The name of this build: its version and a hash of the library's source. A compiled model's packed
# weights are used only under the name that wrote them, so no change to the code can leave them stale.

SHA256SUM ?= sha256sum
NAMED_SOURCES := $(sort $(shell find core ops onnx -name '*.[ch]' -o -name '*.def')) api/karat.h
LIBRARY_OBJECTS += $(BUILD)/objects/build_name.o

$(BUILD)/generated/build_name.c: $(NAMED_SOURCES)
	@mkdir -p $(@D)
	@hash=$$(cat $(NAMED_SOURCES) | $(SHA256SUM)) && \
	    printf 'const char compiled_build_name[32] = "$(VERSION)+%.12s";\n' "$$hash" > $@

$(BUILD)/objects/build_name.o: $(BUILD)/generated/build_name.c
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@
