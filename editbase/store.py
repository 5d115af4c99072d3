"""Arrays that wait on disk, so that memory does not grow with the data. The system caches what it has room for."""

import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from editbase.cache import cache_space
from editbase.files import cache_folder

_MAX_BYTES = 2**34  # bytes
_LEFT_FREE = 2**33


class DiskArrayStore:
    """A nameless file in the cache folder, which goes with its process. Any thread may use it."""

    def __init__(self) -> None:
        with cache_space():
            cache_folder().mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        self._lock, self.size = threading.Lock(), 0

    def put(self, array: np.ndarray) -> StoredArray:
        with self._lock, cache_space():
            self._file.seek(start := self.size)
            self.size += self._file.write(array.tobytes())
            self._file.flush()
        return StoredArray(self, start, array.shape, array.dtype)

    def read(self, start: int, into: np.ndarray) -> np.ndarray:
        with self._lock:
            self._file.seek(start)
            self._file.readinto(into.data)
        return into


@dataclass(frozen=True, slots=True)
class StoredArray:
    """`np.asarray` fetches it."""

    store: DiskArrayStore
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.store.read(self.start, np.empty(self.shape, self.dtype))


def disk_cached(compute: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
    """`functools.cache` on disk. Once that holds 16 GB, or the disk has only 8 left, the rest is computed anew."""
    store, known = DiskArrayStore(), dict[int, StoredArray]()

    def cached(key: int) -> np.ndarray:
        if key in known:
            return np.asarray(known[key])
        array = compute(key)
        if store.size < _MAX_BYTES and shutil.disk_usage(cache_folder()).free > _LEFT_FREE:
            known[key] = store.put(array)
        return array

    return cached
