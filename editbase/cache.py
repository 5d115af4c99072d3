"""Costly arrays on disk, filed by the content of everything they depend on."""

import ast
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np

from editbase.errors import UserError
from editbase.files import atomic_path, cache_folder

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("data_prep", "editbase", "editcore", "instamask", "objrm")
_LIBRARIES = ("sceneedit", "tensorflow", "keras", "tensorpack", "numpy", "pillow", "opencv-python-headless")


def method_key(module: str | None, *settings: object) -> bytes:
    """Names what a module computes: by its source, that of all it imports from here, the libraries, and `settings`.

    None stands for all modules.
    """
    sources = _source_digest(module) if module else _project_digest()
    return hashlib.sha256(repr((sources, library_versions(), settings)).encode()).digest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def library_versions() -> dict[str, str]:
    return {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}


@cache
def _project_digest() -> str:
    files = sorted(file for package in _PACKAGES for file in (_ROOT / package).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def _source_digest(module: str) -> str:
    sources, waiting = {}, [module]
    while waiting:
        place = _ROOT.joinpath(*(name := waiting.pop()).split("."))
        file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        if name not in sources and name.partition(".")[0] in _PACKAGES and file.is_file():
            sources[name] = file.read_bytes()
            for node in ast.walk(ast.parse(sources[name])):
                if isinstance(node, ast.ImportFrom) and node.module:
                    waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


def cache_file(kind: str, method: bytes, inputs: list[np.ndarray], suffix: str) -> Path:
    """Where to keep what follows from `inputs`, and from the code and weights that a `method_key` names."""
    digest = hashlib.sha256(method)
    for array in inputs:
        digest.update(f"{array.shape}{array.dtype}".encode() + array.tobytes())
    key = digest.hexdigest()
    return cache_folder() / kind / key[:2] / f"{key}{suffix}"


@contextmanager
def cache_draft(path: Path) -> Iterator[Path]:
    """`atomic_path` in the cache folder."""
    with cache_space(), atomic_path(path) as draft:
        yield draft


@contextmanager
def cache_space() -> Iterator[None]:
    """A failure to write in the block becomes a `UserError`. NumPy names no cause for a full disk."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write to the cache in {cache_folder()} ({error.strerror or 'no room left'}): make room there, "
            "or set SCENEEDIT_CACHE to another folder. All in it can be deleted."
        ) from error


def cached_image(kind: str, method: bytes, inputs: list[np.ndarray], compute: Callable[[], np.ndarray]) -> np.ndarray:
    """`compute()`, a uint8 or uint16 image."""
    path = cache_file(kind, method, inputs, ".png")
    if path.is_file() and (stored := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is not None:
        return stored
    image = compute()
    with cache_draft(path) as draft:
        draft.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return image
