"""Variables by name, to and from safetensors files, which hold arrays and text and never code."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from editbase.errors import UserError
from editbase.files import atomic_path
from editcore.config import RunConfig

Variables = dict[str, Any]
"""Keras or TensorFlow variables, by name."""


def load_arrays(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, by the rest of their names."""
    with open_tensors(path) as file:
        names = file.keys()
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}


def read_metadata(path: Path) -> dict[str, str]:
    with open_tensors(path) as file:
        return file.metadata() or {}


def open_tensors(path: Path) -> Any:
    try:
        return safe_open(path, "numpy")
    except (OSError, SafetensorError) as error:
        raise UserError(f"Cannot read the weights in {path}: {error}.") from error


def named_variables(node: Any, path: str = "") -> Variables:
    """The variables under a layer, list or dictionary, named by the attributes that lead to them: `stem.0.kernel`."""
    import keras  # here, so that reading a file needs no TensorFlow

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


def save_variables(path: Path, variables: Variables, metadata: Mapping[str, str], dtype: str | None = None) -> None:
    arrays = {name: np.array(variable.numpy(), dtype, order="C") for name, variable in variables.items()}
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.write(save(arrays, dict(metadata)))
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
            variable.assign(file.get_tensor(name).astype(getattr(variable.dtype, "name", variable.dtype)))


def load_network[Config: RunConfig, Network](
    path: Path, kind: type[Config], build: Callable[[Config], Network]
) -> tuple[Network, Config]:
    metadata, task = read_metadata(path), kind.model_fields["task"].default
    if metadata.get("task") != task:
        raise UserError(f"{path} does not hold the weights of a {task} run.")
    config = kind.model_validate_json(metadata["config"])
    network = build(config)
    load_variables(path, named_variables(network))
    return network, config
