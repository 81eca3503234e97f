# `make bench` times Karat beside ONNX Runtime and OpenVINO. `make zoo` checks and times models that
# others wrote. Each sets up its Python environments and its models in $(BUILD), once.
#
#   MODELS="yolov5s resnet50"          only these
#   BENCH_FLAGS="--threads 1"          see python -m bench --help
#   BENCH_MODELS=DIR, ZOO_MODELS=DIR   where the models are, or are to be made
#   BENCH_PYTHON=PATH                  a Python that has bench/requirements.txt
#   TORCH_PYTHON=PATH                  one that has PyTorch and bench/requirements-models.txt

BENCH_MODELS ?= $(BUILD)/bench/models
ZOO_MODELS ?= $(BUILD)/zoo/models
BENCH_PYTHON ?= $(BUILD)/bench/engines/bin/python
TORCH_PYTHON ?= $(BUILD)/bench/torch/bin/python
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

PRETRAINED = $(wildcard ../shared/models/real/yolox_nano)
BENCH_NAMES = $(or $(MODELS),yolov5s yolox_s vitpose_s vitpose_b depthnet_float depthnet_qdq \
                             dcnv2_block resnet50 resnet50_qdq mobilenet_v2 $(notdir $(PRETRAINED)))
BENCH_FOLDERS = $(foreach name,$(BENCH_NAMES),\
                  $(or $(wildcard ../shared/models/real/$(name)),$(BENCH_MODELS)/$(name)))
ZOO_FOLDERS = $(addprefix $(ZOO_MODELS)/,$(or $(MODELS),*))
IN_CHECKOUT = PYTHONPATH=api/python

.PHONY: bench zoo

bench: all $(BUILD)/bench/peak $(BENCH_FOLDERS) | $(BENCH_PYTHON)
	$(IN_CHECKOUT) $(BENCH_PYTHON) -m bench $(BENCH_FOLDERS) --build $(BUILD) \
	    --out $(BUILD)/bench $(BENCH_FLAGS)

zoo: all $(BUILD)/bench/peak | $(BENCH_PYTHON) $(TORCH_PYTHON)
	$(IN_CHECKOUT) $(TORCH_PYTHON) -m bench.zoo $(ZOO_MODELS) $(MODELS)
	KARAT_BUILD=$(BUILD) $(BENCH_PYTHON) -m pytest -v tests/models/test_model_folders.py \
	    --models="$$(echo $(ZOO_FOLDERS))"
	$(IN_CHECKOUT) $(BENCH_PYTHON) -m bench $(ZOO_FOLDERS) --build $(BUILD) --out $(BUILD)/zoo \
	    --engines onnxruntime --rounds 3 $(BENCH_FLAGS)

$(BENCH_MODELS)/%: | $(TORCH_PYTHON)
	$(IN_CHECKOUT) $(TORCH_PYTHON) -m bench.make_models $(BENCH_MODELS) --size full $*

$(BUILD)/bench/peak: bench/peak.c
	@mkdir -p $(@D)
	$(CC) -O3 -march=native -ffp-contract=fast -fopenmp $< -o $@

# The engines get an environment of their own: conda's OpenBLAS and OpenMP would replace Karat's.
$(BUILD)/bench/engines/bin/python:
	python3 -m venv --copies $(BUILD)/bench/engines
	$@ -m pip install --quiet -r bench/requirements.txt || { rm $@; false; }

# conda-forge's PyTorch for CPUs is far smaller than PyPI's, which brings CUDA with it.
$(BUILD)/bench/torch/bin/python:
	rm -rf $(BUILD)/bench/torch
	$(if $(CONDA),$(CONDA) create --yes --quiet --prefix $(abspath $(BUILD)/bench/torch) \
	    --override-channels --channel conda-forge python=3.12 pip pytorch-cpu 'torchvision=*=cpu*',\
	    python3 -m venv --copies $(BUILD)/bench/torch)
	$@ -m pip install --quiet -r bench/requirements-models.txt || { rm $@; false; }
