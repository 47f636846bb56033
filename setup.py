from pathlib import Path

from setuptools import find_packages, setup

TOP_LEVEL = {f"relsieve.{name}": name for name in ("modeling", "datasets_scripts", "model_cards")}
ONNX = ["onnx>=1.20", "onnxruntime>=1.24", "onnxscript>=0.6"]
WEB = ["gradio>=6.34"]

setup(
    name="relsieve",
    version="0.4.0",
    description="Name the relation between two entities, and say when it is a new one",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.14",
    packages=[*find_packages("src"), *TOP_LEVEL],
    package_dir={"relsieve": "src/relsieve", **TOP_LEVEL},
    package_data={
        "relsieve": ["py.typed", "demo/*.jsonl", "discovery/page/*"],
        "relsieve.model_cards": ["*.jinja"],
    },
    install_requires=[
        "accelerate>=1.12",
        "datasets>=5.0",
        "evaluate>=0.4.6",
        "huggingface_hub>=1.5",
        "jinja2>=3.1",
        "matplotlib>=3.10",
        "networkx>=3.4",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "psutil>=5.9.4",
        "pyarrow>=21",
        "pyyaml>=6.0.1",
        "safetensors>=0.8",
        "scikit-learn>=1.7",
        "sentencex>=1.0.32",
        "tokenizers>=0.23",
        "torch>=2.11",
        "tqdm>=4.66.3",
        "transformers>=5.17",
    ],
    extras_require={
        "onnx": ONNX,
        "web": WEB,
        "dev": [
            *ONNX,
            *WEB,
            "build",
            "hypothesis",
            "mypy",
            "pytest",
            "ruff",
            "playwright",
            "tensorboard",
            "types-openpyxl",
        ],
    },
    entry_points={"console_scripts": ["relsieve = relsieve.cli:main"]},
)
