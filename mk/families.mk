# `make check-families` holds each head to its family's own package, on small exports of their
# models. It sets up its Python environment and the models in $(BUILD), once.
#
#   FAMILY_PYTHON=PATH    a Python that has tests/vision/families/requirements.txt
#   FAMILY_MODELS=DIR     where the models are, or are to be made
#   FAMILY_FLAGS="-k detr"

FAMILY_PYTHON ?= $(BUILD)/families/venv/bin/python
FAMILY_MODELS ?= $(BUILD)/families/models

.PHONY: check-families

check-families: all | $(FAMILY_PYTHON)
	YOLO_OFFLINE=1 YOLO_AUTOINSTALL=false HF_HUB_DISABLE_TELEMETRY=1 ORT_DISABLE_TELEMETRY=1 \
	    KARAT_BUILD=$(abspath $(BUILD)) KARAT_FAMILY_MODELS=$(FAMILY_MODELS) $(FAMILY_PYTHON) \
	    -m pytest -v -s --disable-warnings tests/vision/families/check_families.py $(FAMILY_FLAGS)

$(BUILD)/families/venv/bin/python:
	$(PYTHON) -m venv --copies $(BUILD)/families/venv
	$@ -m pip install --quiet -r tests/vision/families/requirements.txt || { rm $@; false; }
