"""The fixed rules of measurement. They read annotations alone, so they are the same for every model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from data_prep.geometry import Window, area, cut, longer_side, resized
from data_prep.records import Instance

CROP_SIZE = 128
CROP_RULE = (
    "a square of 1.9 times the largest box's longer side, at most the photo's shorter side, slid inside the photo; "
    f"at {CROP_SIZE} px; skipped when that box is under a fifth of the shorter side"
)


@dataclass(frozen=True)
class ObjectCrop:
    """Where `CROP_RULE` cuts a photo, and any edit of it."""

    window: Window
    large_enough: bool

    @classmethod
    def of(cls, photo: np.ndarray, instances: Sequence[Instance]) -> "ObjectCrop":
        """With no boxes, the window is the whole photo, which does not count as a crop."""
        height, width = photo.shape[:2]
        if not instances:
            return cls((0, 0, width, height), large_enough=False)
        box = max(instances, key=lambda instance: (not instance.crowd, area(instance.box))).box
        side = max(round(min(1.9 * longer_side(box), height, width)), 1)
        left = int(np.clip(round((box[0] + box[2] - side) / 2), 0, width - side))
        top = int(np.clip(round((box[1] + box[3] - side) / 2), 0, height - side))
        return cls((left, top, left + side, top + side), longer_side(box) >= min(height, width) / 5)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return resized(cut(image, self.window), CROP_SIZE, CROP_SIZE)


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Of two boolean masks. Two empty ones agree."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0
