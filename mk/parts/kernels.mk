# The kernels are compiled once for each instruction set, and chosen at run time.

MACHINE := $(shell $(CC) -dumpmachine)
KERNEL_SETS := portable $(if $(filter x86_64%,$(MACHINE)),avx2 avx512) \
               $(if $(filter aarch64%,$(MACHINE)),neon)

KERNEL_FLAGS_avx2 := -DKERNEL_AVX2 -mavx2 -mfma -mf16c
KERNEL_FLAGS_avx512 := -DKERNEL_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma
KERNEL_FLAGS_neon := -DKERNEL_NEON
DOT_FLAGS_avx512 := -mavx512vnni
DOT_FLAGS_neon := -march=armv8.2-a+dotprod

# For tests on a CPU without AVX-512: its kernels, at their width, over plain C.
ifeq ($(EMULATE_AVX512),1)
KERNEL_FLAGS_avx512 := -DKERNEL_AS_AVX512 -Wno-psabi -mavx2
DOT_FLAGS_avx512 :=
BASE_CFLAGS += -DKARAT_EMULATE_AVX512
endif

# Those in dot/ need an extension for byte products.
KERNEL_SOURCES := $(wildcard ops/fast/kernels/*.c)
DOT_SOURCES := $(wildcard ops/fast/kernels/dot/*.c)
KERNEL_OBJECTS := $(foreach set,$(KERNEL_SETS),$(patsubst ops/fast/kernels/%.c,$(BUILD)/objects/$(set)/%.o, \
                    $(KERNEL_SOURCES) $(if $(filter portable,$(set)),,$(DOT_SOURCES))))

# Variable tracking would double the time that the unrolled kernels take to compile.
define KERNEL_RULE
$$(BUILD)/objects/$(1)/%.o: ops/fast/kernels/%.c
	@mkdir -p $$(@D)
	$$(call say,CC,$$< for $(1))$$(CC) $$(BASE_CFLAGS) $$(CPPFLAGS) $$(patsubst -g,-g1,$$(CFLAGS)) \
	    -DKERNEL_SUFFIX=$(1) $$(KERNEL_FLAGS_$(1)) \
	    $$(if $$(filter dot/%,$$*),-DKERNEL_DOT $$(DOT_FLAGS_$(1))) -MMD -MP -c $$< -o $$@
endef
$(foreach set,$(KERNEL_SETS),$(eval $(call KERNEL_RULE,$(set))))
