# WebAssembly, with Clang and wasi-libc: karat.wasm, its JavaScript wrapper and the page, in
# $(BUILD)/site. It has one thread, and so none of the files that serve several.

SYSTEM_SOURCES := $(filter-out $(addprefix core/system/,bell.c lock.c room.c team.c),\
                    $(wildcard $(addprefix core/system/,*.c wasm/*.c)))
SYSTEM_CFLAGS := -msimd128 -mbulk-memory -mnontrapping-fptoint -msign-ext -fvisibility=hidden \
                 -Wno-pass-failed -D_Thread_local=
# The stack lies first, so that to overflow it is a trap.
SYSTEM_LIBS := -Wl,--stack-first,-z,stack-size=4194304,--max-memory=4294967296
KERNEL_SETS := wasm
PROGRAM := .wasm
SERVED_BY = $(LIBRARY_OBJECTS)
override BLAS := 0
override OPENMP := 0

include mk/library.mk

SITE := $(BUILD)/site
SITE_FILES := $(wildcard api/javascript/*.*) $(wildcard api/javascript/page/*) demo/shapes.onnx demo/shapes.png

all: $(SITE)/karat.wasm $(addprefix $(SITE)/,$(notdir $(SITE_FILES)))

$(SITE)/karat.wasm: $(LIBRARY_OBJECTS) $(BUILD)/generated/exports.txt
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(LDFLAGS) -mexec-model=reactor -Wl,--strip-all,--export=malloc,--export=free \
	    $$(sed 's/^/-Wl,--export=/' $(lastword $^)) $(LIBRARY_OBJECTS) $(LIBRARY_LIBS) -o $@

define SITE_RULE
$(SITE)/$(notdir $(1)): $(1)
	@mkdir -p $$(@D)
	$$(QUIET)cp $$< $$@
endef
$(foreach file,$(SITE_FILES),$(eval $(call SITE_RULE,$(file))))
