# The library's objects, and the rule that compiles any C file. A file of mk/systems/ sets the SYSTEM_
# variables, includes this one, and links the objects.

VERSION := $(shell sed -n 's/^.define KARAT_VERSION "\(.*\)"/\1/p' api/karat.h)
OPENMP ?= 1
OPENMP_CFLAGS ?= -fopenmp
OPENMP_LIBS ?= -fopenmp
with_openmp = $(if $(filter 0,$(OPENMP)),$(2),$(1))

# Without -ffp-contract=off a compiler may fuse a * b + c, and `exact` would change its bits.
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -ffp-contract=off -fno-math-errno \
              $(call with_openmp,$(OPENMP_CFLAGS),-fopenmp-simd) $(SYSTEM_CFLAGS) -I. -I$(BUILD)/generated
LIBRARY_LIBS = $(call with_openmp,$(OPENMP_LIBS)) $(PROTOBUF_LIBS) -lm $(SYSTEM_LIBS)

LIBRARY_SOURCES := $(sort $(SYSTEM_SOURCES) \
                     $(shell find core ops onnx api -name '*.c' -not -path 'ops/fast/kernels/*' \
                                  -not -path 'api/python/*' -not -path 'core/system/*'))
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

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<)$(CC) $(BASE_CFLAGS) $(FILE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
