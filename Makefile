# `make` builds the library and the command into $(BUILD), and installs nothing.
# The other targets are in mk/, a file for each job.

BUILD ?= build
BLAS ?= 1
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean

include mk/library.mk
include $(filter-out mk/library.mk,$(sort $(wildcard mk/*.mk)))

clean:
	rm -rf $(BUILD)
