# make test-races   tests/unit/test_concurrency.c under ThreadSanitizer
#
# It takes Clang and libomp, whose Archer tool tells the sanitizer of OpenMP's own synchronisation:
# libgomp and OpenBLAS give false reports.

RACES_CC ?= clang
ARCHER = $(abspath $(shell $(RACES_CC) -print-resource-dir)/../../libarcher.so)

.PHONY: test-races

test-races:
	OMP_TOOL_LIBRARIES=$(ARCHER) TSAN_OPTIONS='ignore_noninstrumented_modules=1 halt_on_error=1' \
	    $(MAKE) BUILD=$(BUILD)/races CC='$(RACES_CC)' CFLAGS='-O0 -g1 -fsanitize=thread -Wno-pass-failed' \
	    BLAS=0 test UNIT="concurrency shim"
