# make lint     clang-format, clang-tidy, ruff, mypy and shellcheck; each is also a target lint-NAME
# make format   rewrites the files that the formatters would

SOURCE_FOLDERS := api bench core demo examples mk onnx ops shim tests tools
sources_named = $(sort $(shell find $(SOURCE_FOLDERS) -name '$(1)'))
C_FILES = $(call sources_named,*.[ch]) $(call sources_named,*.cpp)
SHELL_FILES = .ci/run $(call sources_named,*sh)

# The analyser follows fewer paths through each function than it would, in a sixth of the time.
TIDY_CFLAGS = $(BASE_CFLAGS) $(COMMAND_CFLAGS) -Xclang -analyzer-config -Xclang max-nodes=20000
# The files for the other systems need those systems' headers.
FOREIGN_FOLDERS := $(addprefix core/system/,windows wasm macos) tests/ports/windows
TIDY_TARGETS := $(addprefix tidy/,$(filter-out $(FOREIGN_FOLDERS:=/%),$(call sources_named,*.c)))
TIDY_SET := $(word 2,$(KERNEL_SETS) portable)
tidy/ops/fast/kernels/%: TIDY_CFLAGS += -DKERNEL_SUFFIX=$(TIDY_SET) $(KERNEL_FLAGS_$(TIDY_SET))
tidy/ops/fast/kernels/dot/%: TIDY_CFLAGS += -DKERNEL_DOT $(DOT_FLAGS_$(TIDY_SET))

LINTERS := $(addprefix lint-,clang-format clang-tidy ruff mypy shellcheck)
.PHONY: lint format $(LINTERS) $(TIDY_TARGETS)

lint: $(LINTERS)

lint-clang-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-clang-tidy: $(TIDY_TARGETS)

# Its standard error counts the warnings in system headers, so it is shown only on a failure.
$(TIDY_TARGETS): tidy/%: | $(SCHEMA).h
	@said=$$(clang-tidy --quiet $* -- $(TIDY_CFLAGS) 2>&1) || { printf '%s\n' "$$said"; false; }

lint-ruff: $(VENV)/linters
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/ruff format --quiet --diff

lint-mypy: $(VENV)/linters
	$(VENV)/bin/mypy

lint-shellcheck:
	shellcheck $(SHELL_FILES)

format: $(VENV)/linters
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format --quiet

$(VENV)/linters: tests/requirements-lint.txt $(VENV)/installed
	$(call say,PIP,$<)$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	$(QUIET)touch $@
