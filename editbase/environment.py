"""Importing TensorFlow with the settings that it reads only once."""

import ctypes
import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

_IMPORTING = threading.Lock()
_M_MMAP_THRESHOLD = -3


def load_tensorflow() -> None:
    """Call before the first import of anything that uses TensorFlow. The user's own settings win."""
    with _IMPORTING:  # two threads that import it at once can deadlock
        if "tensorflow" not in sys.modules:
            _import_tensorflow()


def _import_tensorflow() -> None:
    # TensorFlow leaves oneDNN off on processors without AVX-512, where it is still the faster choice.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    with (
        _without_gc(),
        without_stderr() if quiet else nullcontext(),
    ):  # its first notices come before it reads that level
        import tensorflow as tf
    if quiet:
        tf.get_logger().setLevel(logging.ERROR)


def limit_op_threads(branches: int) -> None:
    """Where a graph's parallel `branches` fill all cores anyway, splitting each operation among them only adds waits.

    Call before TensorFlow computes anything. The user's own setting wins.
    """
    import cv2

    if cv2.getNumberOfCPUs() <= branches:  # unlike `os.cpu_count`, this heeds affinity and a container's quota
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def release_freed_memory() -> None:
    """oneDNN's and glibc's allocators keep what they had, which is quicker. Call before TensorFlow computes."""
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**18)


@contextmanager
def _without_gc() -> Iterator[None]:
    """What is made in the block lives as long as the process. Searching it for garbage would cost seconds."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_on:
            gc.enable()


@contextmanager
def without_stderr() -> Iterator[None]:
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def lazy_attributes(module: str, names: Sequence[str]) -> Callable[[str], Any]:
    """A package's `__getattr__` for `names` of a module. TensorFlow takes seconds to import, so that waits for them."""

    def attribute(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module.partition('.')[0]!r} has no attribute {name!r}")
        load_tensorflow()
        return getattr(importlib.import_module(module), name)

    return attribute
