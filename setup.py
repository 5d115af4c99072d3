from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="sceneedit",
    version="0.2.0",
    description="Photo editors that learn from cheap labels",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11,<3.15",
    packages=find_packages(include=["data_prep*", "editbase*", "editcore*", "editweb*", "instamask*", "objrm*"]),
    py_modules=["train_tf", "eval_tf", "sweep_tf"],
    package_data={"": ["*.jinja", "*.safetensors"], "editweb": ["static/*"], "instamask.shipped": ["*/*.*", "*/*/*"]},
    install_requires=[
        "fastapi>=0.115",
        "filelock>=3.12",
        "huggingface_hub>=1.0",
        "importlib_resources>=6",  # tensorflow-datasets needs it, and does not say so
        "jinja2>=3.1",
        "keras>=3.15,<3.16",
        "matplotlib>=3.8",
        "numpy>=2.0,<2.6",  # TensorFlow 2.22 does not import with 2.6
        "opencv-python-headless>=4.12",
        "pillow>=11",
        "pillow-heif>=1.0",
        "platformdirs>=4",
        "pycocotools>=2.0.8",
        "pydantic>=2.7",
        "pyyaml>=6",
        "safetensors>=0.5",
        "scikit-image>=0.24",
        "scipy>=1.13",
        "tabulate>=0.9",
        "tensorboard>=2.22",
        "tensorflow>=2.22,<2.23",
        "tensorflow-datasets>=4.9.10",
        "tensorpack==0.11",
        "tqdm>=4.66",
        "uvicorn>=0.30",
    ],
    extras_require={
        "benchmarks": ["timm>=1.0", "torch>=2.5", "torchvision", "transformers>=5"],
        "onnx": ["onnxruntime>=1.20"],
        "dev": [
            "hypothesis>=6.100",
            "mypy>=2.5,<2.6",
            "onnx>=1.17",
            "onnxruntime>=1.20",
            "playwright>=1.50",
            "pytest>=8",
            "pytest-xdist>=3.6",
            "ruff>=0.17,<0.18",
            "uv>=0.8",
        ],
    },
    entry_points={
        "console_scripts": [
            "instamask = instamask.__main__:main",
            "objrm = objrm.__main__:main",
            "sceneedit-web = editweb.__main__:main",
            "sceneedit-train = train_tf:main",
            "sceneedit-eval = eval_tf:main",
            "sceneedit-sweep = sweep_tf:main",
            "sceneedit-data = data_prep.__main__:main",
        ]
    },
)
