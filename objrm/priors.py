"""What masks should look like: rotated boxes, or masks from another dataset that are paired with no photo."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from data_prep.errors import UserError
from data_prep.images import photo_size
from data_prep.readers import read_dataset
from data_prep.records import Record
from objrm.classes import spelled_as

SIDE = 32
"""Of the masks that the shape critic sees."""
BOX_SIDE = 4 * SIDE

Prior = Callable[[int, np.random.Generator], np.ndarray]
"""Draws a uint8 0/1 mask of `SIDE` cells a side for a class's number."""


def random_boxes(rng: np.random.Generator) -> np.ndarray:
    """One to four boxes, turned together, `BOX_SIDE` pixels a side. None is added once they cover half."""
    mask, covered = np.zeros((BOX_SIDE, BOX_SIDE), np.uint8), 0.0
    for _ in range(rng.integers(1, 5)):
        corner = rng.uniform(0, 0.89, 2)
        sides = rng.uniform(0.1, np.minimum(0.7, 1 - corner))
        (top, left), (bottom, right) = np.round(BOX_SIDE * np.array([corner, corner + sides])).astype(int)
        mask[top:bottom, left:right] = 1
        if (covered := covered + sides.prod()) >= 0.5:
            break
    turn = cv2.getRotationMatrix2D(((BOX_SIDE - 1) / 2,) * 2, rng.uniform(-90, 90), 1)
    turned = cv2.warpAffine(mask, turn, mask.shape, flags=cv2.INTER_NEAREST)
    return turned if turned.any() else mask


def box_prior(number: int, rng: np.random.Generator) -> np.ndarray:
    return random_boxes(rng).reshape(SIDE, 4, SIDE, 4).max(axis=(1, 3))


def prior_photos(data: str, classes: Sequence[str]) -> list[tuple[str, list[Record]]]:
    """For each class, its name in the prior's dataset and the photos there in which it has masks."""
    dataset = read_dataset(data, masks=True)
    names = [spelled_as(name, dataset.classes) or name for name in classes]
    found = [(name, [record for record in dataset.records if record.has_masks(name)]) for name in names]
    if missing := [name for name, records in found if not records]:
        raise UserError(f"{data} has no masks of {', '.join(missing)}: use --prior boxes, or other --prior-data.")
    return found


class PascalPrior:
    """Each mask is all of one class in one photo. `count` of them are kept for each class, or all for 0."""

    def __init__(self, data: str, classes: Sequence[str], count: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.masks = [
            [_small_mask(records[place], name) for place in rng.permutation(len(records))[: count or None]]
            for name, records in prior_photos(data, classes)
        ]

    def __call__(self, number: int, rng: np.random.Generator) -> np.ndarray:
        mask = self.masks[number][rng.integers(len(self.masks[number]))]
        top, left = rng.integers(0, np.array(mask.shape) - SIDE + 1)
        return mask[top : top + SIDE, left : left + SIDE][:, :: rng.choice([-1, 1])]


def _small_mask(record: Record, name: str) -> np.ndarray:
    height, width = photo_size(record.path)
    size = [round(side * SIDE / min(height, width)) for side in (width, height)]
    mask = record.mask(name, height, width) == 1
    return cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
