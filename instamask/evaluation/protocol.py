"""The fixed rules of measurement. They read annotations alone, so they are the same for every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.geometry import Window, area, crop_padded, longer_side, resize_area
from data_prep.records import Instance
from editbase.files import folder_name
from editbase.sheets import contact_sheet, tile_of

CROP_SIZE = 128
CROP_RULE = (
    "a square of 1.9 times the largest box's longer side, at most the photo's shorter side, slid inside the photo; "
    f"at {CROP_SIZE} px; skipped when that box is under a fifth of the shorter side"
)
SHOWN, _ACROSS = 20, 10


@dataclass(frozen=True)
class ObjectCrop:
    """Where `CROP_RULE` cuts a photo, and any edit of it."""

    window: Window
    large_enough: bool

    @classmethod
    def of(cls, photo: np.ndarray, instances: Sequence[Instance]) -> ObjectCrop:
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
        return resize_area(crop_padded(image, self.window), CROP_SIZE, CROP_SIZE)


def sheet_file(folder: Path, split: str, target: str) -> Path:
    return folder / f"{folder_name(split)}-to-{folder_name(target)}.png"


def pairs_sheet(pairs: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Each input above its edit."""
    starts = range(0, len(pairs), _ACROSS)
    rows = [[pair[side] for pair in pairs[start : start + _ACROSS]] for start in starts for side in (0, 1)]
    return contact_sheet(rows, CROP_SIZE)


def pair_in(sheet: np.ndarray, number: int) -> list[np.ndarray]:
    row, column = divmod(number, _ACROSS)
    return [tile_of(sheet, 2 * row + side, column, CROP_SIZE) for side in (0, 1)]
