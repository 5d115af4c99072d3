"""Variables by name, to and from safetensors files, which hold arrays and text and never code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from data_prep.errors import UserError
from data_prep.files import staged

Variables = dict[str, Any]
"""Keras or TensorFlow variables, by name."""


def named_variables(node: Any, path: str = "") -> Variables:
    """The variables under a layer, list or dictionary, named by the attributes that lead to them: `stem.0.kernel`."""
    if isinstance(node, keras.Variable):
        return {path: node}
    if isinstance(node, keras.Layer):
        kernel = {"kernel": node.kernel} if hasattr(node, "kernel") else {}
        children = {name: child for name, child in vars(node).items() if not name.startswith("_")} | kernel
    elif isinstance(node, Mapping):
        children = dict(node)
    elif isinstance(node, list | tuple):
        children = {str(number): child for number, child in enumerate(node)}
    else:
        return {}
    found: Variables = {}
    for name, child in children.items():
        found |= named_variables(child, f"{path}.{name}" if path else name)
    return found


def save_variables(path: Path, variables: Variables, notes: Mapping[str, str], dtype: str | None = None) -> None:
    arrays = {name: np.array(variable.numpy(), dtype, order="C") for name, variable in variables.items()}
    with staged(path) as draft:
        draft.write_bytes(save(arrays, dict(notes)))


def load_variables(path: Path, variables: Variables) -> None:
    """Assign every one of `variables`; the file may hold more."""
    with _open(path) as file:
        stored = set(file.keys())
        for name, variable in variables.items():
            if name not in stored or tuple(file.get_slice(name).get_shape()) != tuple(variable.shape):
                raise UserError(f"{path} does not fit this network: it has no {name} of shape {tuple(variable.shape)}.")
            variable.assign(file.get_tensor(name).astype(keras.backend.standardize_dtype(variable.dtype)))


def read_notes(path: Path) -> dict[str, str]:
    with _open(path) as file:
        return file.metadata() or {}


def _open(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot read the weights in {path}: {error}.") from error
