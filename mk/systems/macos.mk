# macOS: libkarat.dylib. Threads are OpenMP's if Homebrew's libomp, or LIBOMP=PREFIX, is there.

SYSTEM_SOURCES := $(wildcard $(addprefix core/system/,*.c posix/*.c macos/*.c))
BREW := $(shell brew --prefix 2>/dev/null)
SYSTEM_CFLAGS := -fPIC -fvisibility=hidden -Wno-pass-failed $(BREW:%=-isystem %/include)
SYSTEM_LIBS := $(BREW:%=-L%/lib)
SHA256SUM := shasum -a 256
BLAS ?= 0

# Every Mac with an ARM processor has the dot product, and the compiler assumes it.
DOT_FLAGS_neon :=
SURE_DOT_SETS := neon

# Apple's Clang knows OpenMP, but its driver does not.
LIBOMP ?= $(if $(BREW),$(wildcard $(BREW)/opt/libomp))
OPENMP ?= $(if $(LIBOMP),1,0)
OPENMP_CFLAGS = -Xclang -fopenmp -isystem $(LIBOMP)/include
OPENMP_LIBS = -L$(LIBOMP)/lib -lomp

include mk/library.mk

all: $(BUILD)/libkarat.dylib

$(BUILD)/libkarat.0.dylib: $(LIBRARY_OBJECTS)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) -dynamiclib -Wl,-install_name,@rpath/$(@F) \
	    -Wl,-current_version,$(VERSION) $^ $(LIBRARY_LIBS) -o $@

$(BUILD)/libkarat.dylib: $(BUILD)/libkarat.0.dylib
	$(QUIET)ln -sf $(<F) $@
