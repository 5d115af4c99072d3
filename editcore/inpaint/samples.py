"""Crops of photos with holes: random shapes, and the silhouettes of other photos' objects."""

from collections.abc import Sequence

import cv2
import numpy as np

from data_prep.geometry import bounding_box, longer_side, pixel_windows, resize_area, scaled_size, size_within
from data_prep.images import photo_size, read_photo
from data_prep.records import Record
from data_prep.sampling import Draw, Sample, colour_jitter
from editbase.store import disk_cached

_SMALLEST = 48  # pixels along an object's longer side; a smaller one's silhouette is a blob
_GRID = 48  # cells a side, of the map of a photo's boxes
_TRIES = 3


class HoleSampler:
    """Gives "image", uint8 [size, size, 3], and "hole", 0 or 1 [size, size].

    The share `object_holes` of the holes are silhouettes, if any record has masks. What a removal uncovers is
    background, so these go where the photo has the least of its own boxes.
    """

    def __init__(self, records: Sequence[Record], size: int, object_holes: float = 0.0) -> None:
        self._count, self._size = len(records), size
        objects = [
            (record.path, one.segmentation)
            for record in records
            for one in record.instances
            if one.segmentation and not one.crowd and longer_side(one.box) >= _SMALLEST
        ]
        self.silhouettes, self._object_holes = len(objects), object_holes if objects else 0.0

        def read(number: int) -> np.ndarray:
            photo = read_photo(records[number].path).pixels
            return resize_area(photo, *size_within(photo, 2 * size))

        def silhouette(number: int) -> np.ndarray:
            path, segmentation = objects[number]
            x0, y0, x1, y1 = bounding_box(mask := segmentation.draw(*photo_size(path)) == 1)
            return 255 * mask[y0 : max(y1, 1), x0 : max(x1, 1)].astype(np.uint8)

        self._photo, self._silhouette = disk_cached(read), disk_cached(silhouette)
        self._boxes = disk_cached(lambda number: _box_map(records[number]))

    def __call__(self, draw: Draw) -> Sample:
        number = draw.index(self._count)
        photo, hole = self._photo(number), None
        window = self._window(photo, draw.rng)
        if self._object_holes and draw.chance(self._object_holes):
            hole = object_hole(self._silhouette(int(draw.rng.integers(self.silhouettes))), draw, self._size)
            boxes = cv2.resize(self._boxes(number), photo.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            windows = [window, *(self._window(photo, draw.rng) for _ in range(_TRIES - 1))]
            window = min(windows, key=lambda one: cv2.mean(cv2.resize(boxes[one], hole.shape), hole)[0])
        image = colour_jitter(resize_area(photo[window], self._size, self._size), draw, 0.7)
        across = np.s_[:, :: -1 if draw.chance(0.5) else 1]
        return {"image": image[across], "hole": random_hole(draw, self._size) if hole is None else hole[across]}

    def _window(self, photo: np.ndarray, rng: np.random.Generator) -> tuple[slice, slice]:
        """Enlarged photos would teach blur, so a crop is no smaller than the network's input where the photo allows."""
        height, width = (round(rng.uniform(min(0.9 * self._size, side), side)) for side in photo.shape[:2])
        height, width = min(height, round(1.4 * width)), min(width, round(1.4 * height))
        top, left = rng.integers(0, (photo.shape[0] - height + 1, photo.shape[1] - width + 1))
        return np.s_[top : top + height, left : left + width]


def _box_map(record: Record) -> np.ndarray:
    """uint8, 1 in any box, over the photo stretched to a square."""
    covered, (height, width) = np.zeros((_GRID, _GRID), np.uint8), photo_size(record.path)
    for one in record.instances:
        box = _GRID * np.divide(one.box, (width, height) * 2)
        x0, y0, x1, y1 = pixel_windows(box, np.array(covered.shape)).astype(int)
        covered[y0:y1, x0:x1] = 1
    return covered


def object_hole(silhouette: np.ndarray, draw: Draw, size: int) -> np.ndarray:
    """A silhouette of 0 and 255, as a removal's window shows it: grown, in the middle or at an edge. Gives 0 or 1."""
    length = draw.rng.triangular(0.2, 0.6, 0.8) * size
    shape = resize_area(silhouette, *scaled_size(silhouette, length / max(silhouette.shape))) > 64
    room = size - np.array(shape.shape)
    top, left = (room * np.clip(draw.rng.normal(0.5, 0.35, 2), 0, 1)).astype(int)
    hole = np.pad(shape, [(top, room[0] - top), (left, room[1] - left)]).astype(np.uint8)
    reach = 2 * round(draw.rng.uniform(0.01, 0.04) * size) + 1
    return cv2.dilate(hole[:, :: draw.rng.choice([-1, 1])].copy(), np.ones((reach, reach), np.uint8))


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
    sides, angle = rng.uniform(0.1, 0.6, 2) * len(hole), float(rng.choice([0, rng.uniform(0, 90)]))
    cv2.fillConvexPoly(hole, cv2.boxPoints((tuple(centre), tuple(sides), angle)).astype(np.int32), (1,))


def _stroke(hole: np.ndarray, centre: np.ndarray, rng: np.random.Generator) -> None:
    moves = rng.normal(0, 0.18 * len(hole), (rng.integers(2, 6), 2))
    points = (centre + np.cumsum(moves, axis=0) - moves[0]).astype(np.int32)
    cv2.polylines(hole, [points], False, (1,), 1 + int(rng.uniform(0.03, 0.16) * len(hole)))
