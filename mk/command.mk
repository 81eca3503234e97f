# The karat command: every C file under tools/, linked with libkarat.a.

COMMAND_PACKAGES := jansson libzip libjpeg libpng libexif freetype2 nettle
# As system headers, so that neither the compiler nor the linter judges them.
COMMAND_CFLAGS = -Iapi $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(COMMAND_PACKAGES)))
COMMAND_LIBS = $(shell $(PKG_CONFIG) --libs $(COMMAND_PACKAGES))

COMMAND_SOURCES := $(sort $(shell find tools -name '*.c'))
COMMAND_OBJECTS = $(COMMAND_SOURCES:%.c=$(BUILD)/objects/%.o)

all: $(BUILD)/karat

$(COMMAND_OBJECTS): FILE_CFLAGS += $(COMMAND_CFLAGS)

$(BUILD)/karat: $(COMMAND_OBJECTS) $(BUILD)/libkarat.a
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(COMMAND_LIBS) $(LIBRARY_LIBS) -o $@

FUZZ_OBJECTS_npy = $(patsubst %,$(BUILD)/objects/tools/%.o,formats/npy cli/message cli/text) \
                   $(BUILD)/libkarat.a

docs/operators.md: $(BUILD)/karat
	$< ops --markdown > $@
