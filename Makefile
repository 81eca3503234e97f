# `make` builds the library and the command into $(BUILD), and installs nothing.
# It prints a short line for each file, or with V=1 the commands themselves.
# The other targets are in mk/, a file for each job.

BUILD ?= build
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

# A recipe's line that starts with $(call say,CC,$<) prints "CC core/graph.c" in place of its
# command, and one that starts with $(QUIET) prints nothing. `make -s` silences both.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
QUIET := $(if $(filter 1,$(V)),,@)
say = $(QUIET)$(if $(QUIET),$(if $(SILENT),,printf '%-5s %s\n' '$(1)' '$(2)' && ))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

# In this order: the others look for the packages that the first installs, and use the second.
include mk/setup.mk
MACHINE := $(shell $(CC) -dumpmachine)
SYSTEM := $(or $(if $(findstring mingw,$(MACHINE)),windows),$(if $(filter wasm%,$(MACHINE)),wasm),$\
               $(if $(findstring darwin,$(MACHINE))$(findstring macos,$(MACHINE)),macos),linux)
include mk/systems/$(SYSTEM).mk

# On the other systems there is only the library: see docs/platforms.md.
ifeq ($(SYSTEM),linux)
include $(filter-out mk/setup.mk mk/library.mk,$(sort $(wildcard mk/*.mk)))
endif

clean:
	rm -rf $(BUILD)
