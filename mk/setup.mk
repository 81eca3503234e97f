# `make demo`, `make test`, `make lint` and the goals of ports.mk first install the system packages
# that they lack. SETUP=0 leaves that to you.

SETUP ?= 1
SETUP_GROUPS_demo := build
SETUP_GROUPS_test := build test
SETUP_GROUPS_lint := build lint
SETUP_GROUPS_windows := build windows
SETUP_GROUPS_wasm := build wasm
SETUP_GROUPS_macos := build test
SETUP_GROUPS_check-windows := build test windows wine
SETUP_GROUPS_check-wasm := build test wasm $(if $(filter 1,$(QUICK)),,browser)
SETUP_GROUPS_check-macos := build test
SETUP_GROUPS_time-wasm := build test wasm
SETUP_GROUPS_windows-wheel := build test windows
SETUP_GROUPS_check-windows-wheel := build test windows wine
SETUP_GROUPS := $(sort $(foreach goal,$(MAKECMDGOALS),$(SETUP_GROUPS_$(goal))))
DRY_RUN := $(strip $(foreach flag,n q,$(findstring $(flag),$(firstword -$(MAKEFLAGS)))))

# This cannot wait for a recipe: make asks pkg-config for flags while it reads its files.
ifeq ($(SETUP)$(DRY_RUN)$(if $(SETUP_GROUPS),,none),1)
ifneq ($(shell BLAS='$(BLAS)' FONT='$(FONT)' tools/setup.sh $(SETUP_GROUPS) >&2 && echo done),done)
$(error packages are missing; if you have them under other names, add SETUP=0)
endif
endif
