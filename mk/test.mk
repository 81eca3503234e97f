# make test                the unit tests and the Python tests, ending with `N passed, N failed`
# make test UNIT=npy       only tests/unit/test_npy.c
# make test PYTEST=ARGS    only pytest, with these arguments: PYTEST='tests/ops -k conv'

UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(sort $(wildcard tests/unit/test_*.c)))
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/objects/%.o,$(wildcard tests/support/*.c))

ifeq ($(UNIT)$(PYTEST),)
UNIT := $(UNIT_NAMES)
PYTEST := tests
endif
UNIT_PROGRAMS = $(UNIT:%=$(BUILD)/tests/test_%)

.PHONY: test

$(BUILD)/objects/tests/%.o: FILE_CFLAGS += -Iapi

# Linked with the library's objects, so that its internals are visible.
$(BUILD)/tests/test_%: $(BUILD)/objects/tests/unit/test_%.o $(SUPPORT_OBJECTS) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARY_LIBS) -o $@

$(VENV)/installed: tests/requirements.txt
	$(QUIET)test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(call say,PIP,$<)$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	$(QUIET)touch $@

test: $(UNIT_PROGRAMS) $(if $(PYTEST),all $(VENV)/installed)
	@KARAT_BUILD=$(abspath $(BUILD)) tests/run.sh $(UNIT_PROGRAMS) \
	    $(if $(PYTEST),-- env $(PYTEST_ENVIRONMENT) $(VENV)/bin/python -m pytest $(PYTEST))
