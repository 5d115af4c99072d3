"""From a class's name to masks as it is commonly done: DETR's boxes prompt SAM."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import seconds_each
from benchmarks.peers.detr import detector
from benchmarks.peers.sam import segmenter


def masks(photos: Sequence[Path], name: str) -> float:
    detect, segment = detector(), segmenter()

    def masks_of(photo: np.ndarray) -> object:
        boxes = [box for label, _, box in detect(photo) if label == name]
        return boxes and segment(photo, boxes)

    return seconds_each(masks_of, photos)
