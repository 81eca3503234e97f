# The kernels are compiled once for each instruction set, and chosen at run time.

KERNEL_SETS ?= portable $(if $(filter x86_64%,$(MACHINE)),avx2 avx512) \
               $(if $(filter aarch64% arm64%,$(MACHINE)),neon)

KERNEL_FLAGS_avx2 := -DKERNEL_AVX2 -mavx2 -mfma -mf16c
KERNEL_FLAGS_avx512 := -DKERNEL_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma
KERNEL_FLAGS_neon := -DKERNEL_NEON
KERNEL_FLAGS_wasm := -DKERNEL_WASM
DOT_FLAGS_avx512 := -mavx512vnni
DOT_FLAGS_neon ?= -march=armv8.2-a+dotprod

# The instruction that the kernels in dot/ need, which an old assembler may not know.
DOT_INSTRUCTION_avx2 := {vex} vpdpbusd %ymm0, %ymm0, %ymm0
DOT_INSTRUCTION_avx512 := vpdpbusd %zmm0, %zmm0, %zmm0
DOT_INSTRUCTION_bfloat := vdpbf16ps %zmm0, %zmm0, %zmm0
DOT_INSTRUCTION_neon := sdot v0.4s, v0.16b, v0.16b

# For tests on a CPU without AVX-512: its kernels, at their width, over plain C.
ifeq ($(EMULATE_AVX512),1)
KERNEL_FLAGS_avx512 := -DKERNEL_AS_AVX512 -Wno-psabi -mavx2
DOT_FLAGS_avx512 :=
DOT_INSTRUCTION_avx512 := nop
DOT_INSTRUCTION_bfloat := nop
BASE_CFLAGS += -DKARAT_EMULATE_AVX512
endif

assembles_dot = $(shell echo '__asm__("$(DOT_INSTRUCTION_$(1))");' | \
                        $(CC) $(DOT_FLAGS_$(1)) -x c -c - -o /dev/null 2>/dev/null && echo $(1))
DOT_SETS := $(foreach set,$(filter-out portable wasm,$(KERNEL_SETS)),\
              $(or $(filter $(set),$(SURE_DOT_SETS)),$(call assembles_dot,$(set))))
NO_DOT_SETS := $(filter-out portable wasm $(DOT_SETS),$(KERNEL_SETS))
NO_BFLOAT := $(if $(and $(filter avx512,$(DOT_SETS)),$(call assembles_dot,bfloat)),,-DKARAT_NO_BFLOAT)

# The library neither detects nor links the kernels that were left out.
DOT_USERS := $(addprefix $(BUILD)/objects/,core/system/machine.o ops/fast/kernels.o)
$(DOT_USERS): FILE_CFLAGS += $(NO_DOT_SETS:%=-DKARAT_NO_DOT_%) $(NO_BFLOAT)
$(DOT_USERS): $(BUILD)/objects/no-dot-setting
$(eval $(call SETTING,no-dot-setting,$(NO_DOT_SETS),$(if $(NO_DOT_SETS),\
    The assembler is too old for the int8 dot product of $(NO_DOT_SETS): slower kernels replace it.)))

KERNEL_SOURCES := $(wildcard ops/fast/kernels/*.c)
DOT_SOURCES := $(wildcard ops/fast/kernels/dot/*.c)
KERNEL_OBJECTS := $(foreach set,$(KERNEL_SETS),$(patsubst ops/fast/kernels/%.c,$(BUILD)/objects/$(set)/%.o, \
                    $(KERNEL_SOURCES) $(if $(filter $(set),$(DOT_SETS)),$(DOT_SOURCES))))

# Variable tracking would double the time that the unrolled kernels take to compile.
define KERNEL_RULE
$$(BUILD)/objects/$(1)/%.o: ops/fast/kernels/%.c
	@mkdir -p $$(@D)
	$$(call say,CC,$$< for $(1))$$(CC) $$(BASE_CFLAGS) $$(CPPFLAGS) $$(patsubst -g,-g1,$$(CFLAGS)) \
	    -DKERNEL_SUFFIX=$(1) $$(KERNEL_FLAGS_$(1)) $$(KERNEL_CFLAGS) \
	    $$(if $$(filter dot/%,$$*),-DKERNEL_DOT $$(DOT_FLAGS_$(1)) $$(NO_BFLOAT)) -MMD -MP -c $$< -o $$@
endef
$(foreach set,$(KERNEL_SETS),$(eval $(call KERNEL_RULE,$(set))))
