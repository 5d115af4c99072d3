"""Crops of photos with random holes. The holes owe nothing to any annotation."""

from collections.abc import Sequence

import cv2
import numpy as np

from data_prep.geometry import resize_area, size_within
from data_prep.images import read_photo
from data_prep.records import Record
from data_prep.sampling import Draw, Sample, colour_jitter
from editbase.store import disk_cached


class HoleSampler:
    """Gives "image", uint8 [size, size, 3], and "hole", 0 or 1 [size, size]."""

    def __init__(self, records: Sequence[Record], size: int) -> None:
        self._count, self._size = len(records), size

        def read(number: int) -> np.ndarray:
            photo = read_photo(records[number].path).pixels
            return resize_area(photo, *size_within(photo, 2 * size))

        self._photo = disk_cached(read)

    def __call__(self, draw: Draw) -> Sample:
        photo = self._photo(draw.index(self._count))
        # Enlarged photos would teach blur, so a crop is no smaller than the network's input where the photo allows.
        height, width = (round(draw.rng.uniform(min(0.9 * self._size, side), side)) for side in photo.shape[:2])
        height, width = min(height, round(1.4 * width)), min(width, round(1.4 * height))
        top, left = draw.rng.integers(0, (photo.shape[0] - height + 1, photo.shape[1] - width + 1))
        image = resize_area(photo[top : top + height, left : left + width], self._size, self._size)
        image = colour_jitter(image, draw, 0.7)
        return {"image": image[:, ::-1] if draw.chance(0.5) else image, "hole": random_hole(draw, self._size)}


def random_hole(draw: Draw, size: int) -> np.ndarray:
    """One to three bodies with limbs, boxes or strokes: uint8, 1 in the hole, which covers under 60 %."""
    while True:
        hole = np.zeros((size, size), np.uint8)
        for _ in range(draw.rng.integers(1, 4)):
            shape = (_body, _body, _box, _stroke)[draw.rng.integers(4)]
            shape(hole, draw.rng.uniform(0.12, 0.88, 2) * size, draw.rng)
        if hole.mean() < 0.6:
            return hole


def _body(hole: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    radius = rng.uniform(0.05, 0.3) * len(hole)
    cv2.ellipse(hole, (tuple(centre), (2 * radius, rng.uniform(0.8, 2) * radius), rng.uniform(0, 180)), (1,), -1)
    for _ in range(rng.integers(0, 6)):
        start, end = centre + rng.normal(0, 0.35 * radius, 2), centre + rng.normal(0, 1.3 * radius, 2)
        cv2.polylines(hole, [np.array([start, end], np.int32)], False, (1,), 1 + int(rng.uniform(0.15, 0.6) * radius))


def _box(hole: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    sides, angle = rng.uniform(0.1, 0.6, 2) * len(hole), rng.choice([0, rng.uniform(0, 90)])
    cv2.fillConvexPoly(hole, cv2.boxPoints((tuple(centre), tuple(sides), angle)).astype(np.int32), (1,))


def _stroke(hole: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    moves = rng.normal(0, 0.18 * len(hole), (rng.integers(2, 6), 2))
    points = (centre + np.cumsum(moves, axis=0) - moves[0]).astype(np.int32)
    cv2.polylines(hole, [points], False, (1,), 1 + int(rng.uniform(0.03, 0.16) * len(hole)))
