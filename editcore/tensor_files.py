"""Reading safetensors files, which hold arrays and text and never code. Nothing here imports TensorFlow."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from data_prep.errors import UserError


def load_arrays(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, by the rest of their names."""
    with open_tensors(path) as file:
        names = file.keys()
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}


def read_notes(path: Path) -> dict[str, str]:
    with open_tensors(path) as file:
        return file.metadata() or {}


def open_tensors(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot read the weights in {path}: {error}.") from error
