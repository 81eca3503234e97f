# Linux: libkarat.a and libkarat.so.

SYSTEM_SOURCES := $(wildcard $(addprefix core/system/,*.c posix/*.c linux/*.c))
SYSTEM_CFLAGS := -fPIC -fvisibility=hidden
SYSTEM_LIBS := -pthread
SONAME := libkarat.so.0
OBJCOPY ?= objcopy

include mk/library.mk

all: $(BUILD)/libkarat.a $(BUILD)/libkarat.so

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
