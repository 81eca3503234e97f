# `make` builds the library and the command into $(BUILD), and installs nothing.
# The other targets are in mk/, a file for each job.

BUILD ?= build
BLAS ?= 1
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= python3
# One Python environment serves every BUILD.
VENV ?= build/venv

# These goals use every core, unless make was given a -j.
JOBS_GIVEN := $(filter -j%,$(shell printenv MAKEFLAGS))
ifeq ($(MAKELEVEL)$(JOBS_GIVEN)$(filter-out all demo test lint,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc 2>/dev/null || echo 1)
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

# In this order: the others look for the packages that the first installs, and use the second.
FIRST := mk/setup.mk mk/library.mk
include $(FIRST)
include $(filter-out $(FIRST),$(sort $(wildcard mk/*.mk)))

clean:
	rm -rf $(BUILD)
