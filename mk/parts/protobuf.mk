# protobuf-c's runtime: the system's library or, given PROTOBUF_SOURCE=FOLDER with its source
# release unpacked there, an object of our own build.

ifeq ($(PROTOBUF_SOURCE),)
PROTOBUF_LIBS ?= -lprotobuf-c
else
BASE_CFLAGS += -isystem $(PROTOBUF_SOURCE)
LIBRARY_OBJECTS += $(BUILD)/objects/protobuf-c.o

$(BUILD)/objects/protobuf-c.o: $(PROTOBUF_SOURCE)/protobuf-c/protobuf-c.c
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(SYSTEM_CFLAGS) -DNDEBUG $(filter-out -W%,$(CFLAGS)) -c $< -o $@
endif
