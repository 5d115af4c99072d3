"""Costly arrays on disk, filed by the content of everything they depend on."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from editbase.files import atomic_path, cache_folder


def cache_file(kind: str, method: bytes, inputs: list[np.ndarray], suffix: str) -> Path:
    """Where to keep what follows from `inputs`, and from the code and weights that `method` names."""
    digest = hashlib.sha256(method)
    for array in inputs:
        digest.update(f"{array.shape}{array.dtype}".encode() + array.tobytes())
    key = digest.hexdigest()
    return cache_folder() / kind / key[:2] / f"{key}{suffix}"


def cached_image(kind: str, method: bytes, inputs: list[np.ndarray], compute: Callable[[], np.ndarray]) -> np.ndarray:
    """`compute()`, a uint8 or uint16 image."""
    path = cache_file(kind, method, inputs, ".png")
    if path.is_file() and (stored := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is not None:
        return stored
    image = compute()
    with atomic_path(path) as draft:
        draft.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return image
