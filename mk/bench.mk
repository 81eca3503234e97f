# `make bench` runs the four benchmarks below, one after another. Each sets up its Python
# environments and its models in $(BUILD), once.
#
#   make bench-exports      twenty real exports, beside ONNX Runtime and OpenVINO
#   make bench-families     our own eleven models, likewise
#   make bench-loads        shared cores, changing shapes and tiny calls, beside ONNX Runtime
#   make bench-operators    each operator alone, likewise
#   make zoo                checks the results of the float exports, and of further ones
#
#   MODELS="yolov5s resnet50"          only these
#   BENCH_FLAGS="--threads 1"          for the first two: see python -m bench --help
#   BENCH_MODELS=DIR                   where the models are, or are to be made
#   BENCH_PYTHON=PATH                  a Python that has bench/requirements.txt
#   TORCH_PYTHON=PATH                  one that has PyTorch and bench/requirements-models.txt

BENCH_MODELS ?= $(BUILD)/bench/models
BENCH_PYTHON ?= $(BUILD)/bench/engines/bin/python
TORCH_PYTHON ?= $(BUILD)/bench/torch/bin/python
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

FLOAT_EXPORTS := yolo11n yolov8s yolo11n_seg yolov8n_pose detr_resnet50 ssdlite maskrcnn \
                 efficientnet_b0 convnext_tiny densenet121 unet3d vitpose_hf depth_anything_s \
                 bert_base smollm2_decode piper_ljspeech
MODELS_exports := $(FLOAT_EXPORTS) rtdetr_l yolo11n_qdq vitpose_hf_qdq minilm_dynamic_int8
MODELS_families := yolov5s yolox_s vitpose_s vitpose_b depthnet_float depthnet_qdq dcnv2_block \
                   resnet50 resnet50_qdq mobilenet_v2 yolox_nano
LOAD_EXPORTS := minilm minilm_dynamic_int8 piper_ljspeech smollm2_decode smollm2_4bit \
                smollm2_genai whisper_decoder
MODELS_loads := $(LOAD_EXPORTS) yolox_nano mobilenet_v2 vitpose_s ppocr_v3_det mnist_cntk silero_vad
MODELS_zoo := $(FLOAT_EXPORTS) minilm regnet_y_800mf shufflenet_v2 swin_tiny detr_dynamo vitpose_h \
              $(foreach name,vit dinov2 whisper_encoder,$(name)_torchscript $(name)_dynamo)

folders_of = $(foreach name,$(if $(MODELS),$(filter $(MODELS),$(MODELS_$(1))),$(MODELS_$(1))),\
               $(or $(wildcard ../shared/models/real/$(name)),$(BENCH_MODELS)/$(name)))
IN_CHECKOUT = PYTHONPATH=api/python
BENCHMARKS := $(addprefix bench-,exports families loads operators)

.PHONY: bench $(BENCHMARKS) zoo

bench:
	for benchmark in $(BENCHMARKS); do $(MAKE) $$benchmark || exit; done

bench-exports: $(call folders_of,exports)
bench-families: $(call folders_of,families)
bench-exports bench-families: bench-%: all $(BUILD)/bench/peak | $(BENCH_PYTHON)
	$(if $(strip $(call folders_of,$*)),$(IN_CHECKOUT) $(BENCH_PYTHON) -m bench $(call folders_of,$*) \
	    --build $(BUILD) --out $(BUILD)/bench/$* $(BENCH_FLAGS))

bench-loads: all $(call folders_of,loads) | $(BENCH_PYTHON)
	$(IN_CHECKOUT) $(BENCH_PYTHON) -m bench.loads $(call folders_of,loads) --build $(BUILD)

bench-operators: all | $(BENCH_PYTHON)
	KARAT_LIBRARY=$(BUILD)/$(SONAME) $(IN_CHECKOUT) $(BENCH_PYTHON) -m bench.operators

zoo: all $(call folders_of,zoo) | $(BENCH_PYTHON)
	KARAT_BUILD=$(BUILD) $(BENCH_PYTHON) -m pytest -v tests/models/test_model_folders.py \
	    --models="$(strip $(call folders_of,zoo))"

$(addprefix $(BENCH_MODELS)/,$(sort $(MODELS_exports) $(LOAD_EXPORTS) $(MODELS_zoo))): | $(TORCH_PYTHON)
	$(IN_CHECKOUT) $(TORCH_PYTHON) -m bench.exports $(@D) $(@F)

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
