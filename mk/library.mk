# libkarat.a and libkarat.so, and the rule that compiles any C file.

VERSION := $(shell sed -n 's/^.define KARAT_VERSION "\(.*\)"/\1/p' api/karat.h)
SONAME := libkarat.so.0
OBJCOPY ?= objcopy

# Without -ffp-contract=off a compiler may fuse a * b + c, and `exact` would change its bits.
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -ffp-contract=off -fno-math-errno -fopenmp \
              -fPIC -fvisibility=hidden -I. -I$(BUILD)/generated
LIBRARY_LIBS = -fopenmp -lprotobuf-c -lm -pthread

LIBRARY_SOURCES := $(sort $(shell find core ops onnx api -name '*.c' -not -path 'ops/fast/kernels/*' \
                                       -not -path 'api/python/*'))
LIBRARY_OBJECTS = $(LIBRARY_SOURCES:%.c=$(BUILD)/objects/%.o) $(SCHEMA_OBJECTS) $(KERNEL_OBJECTS)

# $(call SETTING,NAME,VALUE,NOTICE) is the rule for a file $(BUILD)/objects/NAME that is written
# again whenever VALUE changes. It then prints NOTICE, if there is one.
define SETTING
ifneq ($$(file < $(BUILD)/objects/$(1)),$(2))
.PHONY: $(BUILD)/objects/$(1)
endif
$(BUILD)/objects/$(1):
	@mkdir -p $$(@D)
	@echo $(2) > $$@$(if $(3),; echo '$(strip $(3))' >&2)
endef

-include mk/parts/*.mk

# GCC leaves these loops scalar at -O2, and every tensor of `exact` passes through them.
$(BUILD)/objects/core/convert.o: FILE_CFLAGS = -ftree-vectorize

all: $(BUILD)/libkarat.a $(BUILD)/libkarat.so

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(BASE_CFLAGS) $(FILE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# One relocatable object, so that the archive too exports nothing but karat_*.
$(BUILD)/libkarat.a: $(LIBRARY_OBJECTS)
	$(call say,AR,$@)$(CC) -r -nostdlib $^ -o $(BUILD)/objects/libkarat.o
	$(QUIET)$(OBJCOPY) --localize-hidden $(BUILD)/objects/libkarat.o
	$(QUIET)rm -f $@
	$(QUIET)$(AR) rcs $@ $(BUILD)/objects/libkarat.o

# Its threads outlive a dlclose, so its code must too.
$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,nodelete \
	    $^ $(LIBRARY_LIBS) -o $@

$(BUILD)/libkarat.so: $(BUILD)/$(SONAME)
	$(QUIET)ln -sf $(SONAME) $@

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
