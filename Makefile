PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The versions that the tests last passed with. setup.py has the lower bounds.
PINS := torch==2.16.0 transformers==5.27.1 datasets==5.3.0 accelerate==1.16.0 evaluate==0.4.6 \
	huggingface_hub==2.10.0 tokenizers==0.23.3 safetensors==0.8.0 scikit-learn==1.10.0 \
	matplotlib==3.11.2 networkx==3.7 sentencex==1.0.32
DEV_PINS := ruff==0.17.9 mypy==2.5.0 pytest==9.2.0 gradio==6.34.0 playwright==1.66.1 \
	onnx==1.24.0 onnxruntime==1.32.0 onnxscript==0.7.2
PIP := $(BIN)/pip install --quiet --no-compile

FEWREL ?=
ENCODER ?= sentence-transformers/all-MiniLM-L6-v2

.PHONY: install demo base-model test benchmark

install: $(VENV)/.installed

$(VENV)/.installed: setup.py Makefile
	$(PYTHON) -m venv $(VENV)
	$(PIP) $(PINS) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(PIP) $(PINS) $(DEV_PINS) -e ".[dev]"
	touch $@

demo: install
	$(BIN)/relsieve demo

# FEWREL names a folder of FewRel's files; without it they are downloaded.
base-model: install
	$(BIN)/relsieve build fewrel-nota $(if $(FEWREL),--source "$(FEWREL)") --output_dir data/fewrel-nota
	$(BIN)/accelerate launch train.py --task fewshot --dataset_name data/fewrel-nota \
		--model_name_or_path "$(ENCODER)" --output_dir runs/base-model

# mypy finds the top-level folders only through a strict install, which lists files one by one.
test: $(VENV)/.dev
	$(PIP) --no-deps --no-build-isolation -e . --config-settings editable_mode=strict
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p relsieve
	$(BIN)/pytest $(PYTEST_ARGS)

benchmark: $(VENV)/.dev
	$(BIN)/python benchmarks/speed.py $(BENCHMARK_ARGS)
