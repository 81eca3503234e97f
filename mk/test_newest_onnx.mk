# The node tests of the newest onnx, which no longer ships their data. They are generated once, into
# the Python environment, whenever `make test` covers tests/backend.

NEWEST_ONNX := 1.24.0
NEWEST_CASES := $(VENV)/newest-onnx

# The package goes into a folder of its own, beside the pinned one.
$(NEWEST_CASES)/written: tests/backend/write_newest_cases.py mk/test_newest_onnx.mk $(VENV)/installed
	$(QUIET)rm -rf $(@D)
	$(call say,PIP,onnx $(NEWEST_ONNX))$(VENV)/bin/pip install --quiet --disable-pip-version-check \
	    --no-deps --no-compile --target $(@D)/package onnx==$(NEWEST_ONNX)
	$(call say,GEN,$(@D))PYTHONPATH=$(@D)/package $(VENV)/bin/python $< $(@D)
	$(QUIET)touch $@

test: $(if $(filter tests tests/ tests/backend%,$(PYTEST)),$(NEWEST_CASES)/written)
