# Windows on x86-64, with MinGW-w64's GCC in its POSIX threading model: karat.dll, its import
# library karat.lib, and the shim. Each DLL holds all that it needs beyond Windows itself.

SYSTEM_SOURCES := $(wildcard $(addprefix core/system/,*.c windows/*.c))

# GCC aligns the stack to only 16 bytes here, and yet spills AVX registers with moves that need 32
# or 64. The assembler turns each into its unaligned twin, which costs no more.
SYSTEM_CFLAGS := -Wa,-muse-unaligned-vector-move -D_WIN32_WINNT=0x0A00 \
                 -include core/system/windows/libc.h
SYSTEM_LIBS := -static -pthread -lsynchronization
BLAS ?= 0
PROGRAM := .exe
SERVED_BY = $(BUILD)/karat.dll

include mk/library.mk

all: $(BUILD)/karat.dll $(BUILD)/onnxruntime/onnxruntime.dll

$(BUILD)/karat.def: $(BUILD)/generated/exports.txt
	$(QUIET){ echo 'LIBRARY karat.dll'; echo EXPORTS; cat $<; } > $@

$(BUILD)/karat.dll: $(BUILD)/karat.def $(LIBRARY_OBJECTS)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--out-implib,$(BUILD)/karat.lib \
	    $^ $(LIBRARY_LIBS) -o $@

SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(sort $(wildcard shim/*.c)))
$(SHIM_OBJECTS): FILE_CFLAGS += -Iapi -D_FILE_OFFSET_BITS=64

$(BUILD)/onnxruntime/onnxruntime.dll: $(SHIM_OBJECTS) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--out-implib,$(@:.dll=.lib) \
	    $^ $(LIBRARY_LIBS) -o $@

# For `make check-windows`.
$(BUILD)/onnxruntime/client.exe: $(BUILD)/objects/tests/ports/windows/client.o $(BUILD)/onnxruntime/onnxruntime.dll
	$(call say,LINK,$@)$(CC) $(LDFLAGS) $^ -o $@

$(BUILD)/system.exe: $(BUILD)/objects/tests/ports/windows/system.o $(LIBRARY_OBJECTS)
	$(call say,LINK,$@)$(CC) $(LDFLAGS) $^ $(LIBRARY_LIBS) -o $@
