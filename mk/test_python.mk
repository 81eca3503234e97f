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

CALL_MODELS ?= $(wildcard $(addprefix ../shared/,faults/cases/slow_call_of_tiny_network \
                                                models/real/mnist_cntk models/real/silero_vad))

time-calls: all $(VENV)/installed
	KARAT_BUILD=$(BUILD) KARAT_LIBRARY=$(BUILD)/$(SONAME) PYTHONPATH=api/python:tests \
	    ORT_DISABLE_TELEMETRY=1 $(VENV)/bin/python tests/python/call_cost.py $(CALL_MODELS)

# Third-party clients of ONNX Runtime, on both engines (docs/switching.md). The first run downloads
# or exports about 1 GB of models.
#
# make check-clients   compares their answers; CLIENTS="rapidocr magika" chooses among them
# make time-clients    times them too; CLIENTS_FLAGS="--threads 2 --clock wall" changes how

CLIENTS_PYTHON ?= $(BUILD)/switch/clients/bin/python
CLIENTS_INPUTS ?= $(BUILD)/switch/inputs

.PHONY: check-clients time-clients

check-clients time-clients: all | $(CLIENTS_PYTHON)
	ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 \
	    $(CLIENTS_PYTHON) tests/switch/make_inputs.py $(CLIENTS_INPUTS)
	KARAT_LIBRARY=$(abspath $(BUILD)/$(SONAME)) PYTHONPATH=$(abspath api/python) \
	    $(CLIENTS_PYTHON) tests/switch/compare_clients.py $(CLIENTS_INPUTS) $(CLIENTS) \
	    $(if $(filter time-%,$@),--rounds 5) $(CLIENTS_FLAGS)

# embed-anything alone would ask for an older ONNX Runtime.
$(BUILD)/switch/clients/bin/python: | $(TORCH_PYTHON)
	$(TORCH_PYTHON) -m venv --system-site-packages $(BUILD)/switch/clients
	$@ -m pip install --quiet -r tests/switch/requirements.txt && \
	    $@ -m pip install --quiet --no-deps embed-anything==0.7.1 || { rm $@; false; }
