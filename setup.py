from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="sceneedit",
    version="0.2.0",
    description="Photo editors that learn from cheap labels",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for 3.15 yet
    packages=find_packages(include=["data_prep*", "editbase*", "editcore*", "editweb*", "instamask*", "objrm*"]),
    py_modules=["train_tf", "eval_tf", "sweep_tf"],
    package_data={"": ["*.jinja", "*.safetensors"], "editweb": ["static/*"], "instamask.shipped": ["*/*.*", "*/*/*"]},
    install_requires=[
        "ai-edge-litert>=2.5",
        "fastapi>=0.170",
        "filelock>=4.7",
        "huggingface_hub>=2.9",
        "importlib_resources>=7.1",  # tensorflow-datasets needs it, and does not say so
        "jinja2>=3.1",
        "keras>=3.16,<3.17",
        "matplotlib>=3.11",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 does not import with 2.6
        "opencv-python-headless>=5.1",
        "pillow>=13.1",
        "pillow-heif>=1.10",
        "platformdirs>=4.16",
        "pycocotools>=2.0",
        "pydantic>=2.14",
        "pyyaml>=6.0",
        "safetensors>=0.8",
        "scikit-image>=0.26",
        "scipy>=1.18",
        "tabulate>=0.10",
        "tensorboard>=2.22",
        "tensorflow>=2.22,<2.23",
        "tensorflow-datasets>=4.9.10",
        "tensorpack==0.11",
        "tqdm>=4.70",
        "uvicorn>=0.59",
    ],
    extras_require={
        "benchmarks": ["timm>=1.0", "torch>=2.5", "torchvision", "transformers>=5"],
        "onnx": ["onnxruntime>=1.32"],
        "dev": [
            "hypothesis>=6.179",
            "mypy>=2.5,<2.6",
            "onnx>=1.24",
            "onnxruntime>=1.32",
            "playwright>=1.66",
            "pytest>=9.2",
            "pytest-xdist>=3.9",
            "ruff>=0.17,<0.18",
            "uv>=0.14",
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
