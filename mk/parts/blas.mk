# OpenBLAS, or with BLAS=0 none. Debian keeps each threading variant in a folder of its own, and
# only the OpenMP one is safe to call from our threads.

BLAS ?= 1

ifeq ($(BLAS),0)
BASE_CFLAGS += -DKARAT_NO_BLAS
else
BLAS_FOLDER := $(wildcard /usr/lib/$(shell $(CC) -print-multiarch)/openblas-openmp)
BLAS_CONFIG := PKG_CONFIG_PATH=$(BLAS_FOLDER)/pkgconfig:$$PKG_CONFIG_PATH $(PKG_CONFIG)
BASE_CFLAGS += $(patsubst -I%,-isystem %,$(shell $(BLAS_CONFIG) --cflags-only-I openblas 2>/dev/null))
LIBRARY_LIBS += $(shell $(BLAS_CONFIG) --libs-only-L openblas 2>/dev/null) -lopenblas \
                $(BLAS_FOLDER:%=-Wl,-rpath,%)
endif

# Changing BLAS rebuilds what depends on it.
$(BUILD)/objects/ops/fast/gemm/blas.o $(BUILD)/objects/tools/startup.o: $(BUILD)/objects/blas-setting
$(eval $(call SETTING,blas-setting,$(BLAS)))
