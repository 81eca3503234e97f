# make test-sanitized           `make test` on a Clang build under AddressSanitizer and UBSan
# make differential-sanitized   likewise; both take the variables of their plain forms

SANITIZE_CC ?= clang
# A loop with these checks in it cannot be vectorised, whatever its pragma asks.
SANITIZE_CFLAGS := -O1 -g1 -Werror -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-pass-failed

# Python loads libkarat.so, so the sanitizer's runtime is a shared library that is loaded first.
ASAN_RUNTIME = $(shell $(SANITIZE_CC) -print-file-name=libclang_rt.asan-$(shell uname -m).so)
ASAN_OPTIONS := allocator_may_return_null=1:exitcode=99

SANITIZED := test-sanitized differential-sanitized
.PHONY: $(SANITIZED)

# With its usual capture, pytest would take the report of a fault with it.
$(SANITIZED): %-sanitized:
	PYTEST_ADDOPTS="$$PYTEST_ADDOPTS --capture=sys" \
	    ASAN_OPTIONS=$(ASAN_OPTIONS) UBSAN_OPTIONS=print_stacktrace=1:exitcode=99 \
	    $(MAKE) BUILD=$(BUILD)/sanitized CC='$(SANITIZE_CC)' CFLAGS='$(SANITIZE_CFLAGS)' \
	    LDFLAGS='-shared-libasan -Wl,-rpath,$(dir $(ASAN_RUNTIME))' \
	    PYTEST_ENVIRONMENT='LD_PRELOAD=$(ASAN_RUNTIME) ASAN_OPTIONS=$(ASAN_OPTIONS):detect_leaks=0:quarantine_size_mb=32' $*
