"""Variables by name, to and from safetensors files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
from safetensors.numpy import save

from data_prep.errors import UserError
from data_prep.files import staged
from editcore.tensor_files import open_tensors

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
    with staged(path) as draft, draft.open("wb") as file:
        file.write(save(arrays, dict(notes)))
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave the name on an empty file


def load_variables(path: Path, variables: Variables, optional: str | None = None) -> None:
    """Assign all `variables`. The file may hold more, and may lack those whose names start with `optional`."""
    with open_tensors(path) as file:
        stored = set(file.keys())
        for name, variable in variables.items():
            if name not in stored and optional and name.startswith(optional):
                continue
            if name not in stored or tuple(file.get_slice(name).get_shape()) != tuple(variable.shape):
                raise UserError(f"{path} does not fit this network: it has no {name} of shape {tuple(variable.shape)}.")
            variable.assign(file.get_tensor(name).astype(keras.backend.standardize_dtype(variable.dtype)))
