"""`grabcut`: Deep GrabCut inside each box."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_prep.cache import cached_image
from data_prep.geometry import Window
from data_prep.records import Instance, Record
from editcore.environment import load_tensorflow
from editcore.run import Run
from instamask.grabcut.config import GrabCutConfig
from instamask.masks.source import MaskSource

if TYPE_CHECKING:
    from instamask.grabcut.segmenter import Segmenter

SHIPPED = Path(__file__).parent.parent / "weights" / "grabcut.safetensors"
_METHOD = b"grabcut-1"  # part of the cache key: raise it when the same weights come to give other masks


class GrabCutMasks(MaskSource):
    def __init__(self, run: str | Path | None = None) -> None:
        self._weights = SHIPPED
        if run:
            Run(run).config(GrabCutConfig)
            self._weights = Run(run).exported()

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        x0, y0, x1, y1 = box
        return self._segmenter(photo, box), np.s_[y0:y1, x0:x1]

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        instances = record.objects(name)
        boxes = np.array([instance.box for instance in instances], float)
        return cached_image("masks", self._method, [photo, boxes], lambda: self.object_map(photo, instances))

    @cached_property
    def _method(self) -> bytes:
        return _METHOD + hashlib.sha256(self._weights.read_bytes()).digest()

    @cached_property
    def _segmenter(self) -> "Segmenter":
        load_tensorflow()
        from instamask.grabcut.segmenter import Segmenter

        return Segmenter(self._weights)
