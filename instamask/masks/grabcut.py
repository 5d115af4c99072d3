"""`grabcut`: Deep GrabCut inside each box."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_prep.environment import load_tensorflow
from data_prep.geometry import Window
from data_prep.records import Instance
from editcore.run import Run
from instamask.grabcut.config import GrabCutConfig
from instamask.masks.source import FromAnnotations

if TYPE_CHECKING:
    from instamask.grabcut.segmenter import Segmenter

SHIPPED = Path(__file__).parent.parent / "weights" / "grabcut.safetensors"
_METHOD = b"grabcut-2"  # part of the cache key: raise it when the same weights come to give other masks


class GrabCutMasks(FromAnnotations):
    def __init__(self, run: str | Path | None = None) -> None:
        self._weights = Run(run).exported(GrabCutConfig) if run else SHIPPED

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        x0, y0, x1, y1 = box
        start, size = np.array([[y0, x0], [y1 - y0, x1 - x0]], np.int32)
        return self.segmenter(photo, start, size).numpy(), np.s_[y0:y1, x0:x1]

    @cached_property
    def method(self) -> bytes:
        return _METHOD + hashlib.sha256(self._weights.read_bytes()).digest()

    @cached_property
    def segmenter(self) -> "Segmenter":
        load_tensorflow()
        from instamask.grabcut.segmenter import Segmenter

        return Segmenter(self._weights)
