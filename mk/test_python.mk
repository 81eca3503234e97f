# The tests of the Python package that are too heavy for `make test`.
#
# make check-packaging   installs it in each way that users do, and runs a third-party client on
#                        it; PACKAGING_TESTS="wheel_installs or rapidocr" chooses among them
# make check-exports     karat.export and the recipes of docs/exporting.md, with bench.mk's PyTorch
# make time-calls        the cost of one call, against ONNX Runtime; CALL_MODELS names more folders

.PHONY: check-packaging check-exports time-calls

check-exports: all | $(TORCH_PYTHON)
	KARAT_BUILD=$(BUILD) $(TORCH_PYTHON) -m pytest tests/python/test_python_export.py

# One test at a time: they share a build folder.
check-packaging: $(VENV)/installed
	CC="$(CC)" $(VENV)/bin/python -m pytest -n0 -k "$(PACKAGING_TESTS)" \
	    tests/packaging/check_installs.py

CALL_MODELS ?= $(wildcard $(addprefix ../shared/models/real/,mnist_cntk silero_vad))

time-calls: all $(VENV)/installed
	KARAT_BUILD=$(BUILD) KARAT_LIBRARY=$(BUILD)/$(SONAME) PYTHONPATH=api/python:tests \
	    ORT_DISABLE_TELEMETRY=1 $(VENV)/bin/python tests/python/call_cost.py $(CALL_MODELS)
