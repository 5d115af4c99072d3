"""Boxes, windows and resizing on NumPy images."""

import math

import cv2
import numpy as np

from data_prep.images import photo_size
from data_prep.records import Box, Record

Window = tuple[int, int, int, int]
"""A box on whole pixels. It may reach past the photo."""


def longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def bounding_box(mask: np.ndarray) -> Window:
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return x, y, x + width, y + height


def pixel_window(box: Box, height: int, width: int) -> Window:
    """The photo's pixels nearest to `box`: at least one if the box touches the photo, and else none."""
    x0, y0, x1, y1 = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
    if x1 <= x0 or y1 <= y0:
        return 0, 0, 0, 0
    left, top = min(round(x0), math.ceil(x1) - 1), min(round(y0), math.ceil(y1) - 1)
    return left, top, max(round(x1), left + 1), max(round(y1), top + 1)


def largest_cover(record: Record) -> float:
    """The largest share of a photo that the boxes of one class cover, crowds aside."""
    if not (boxed := [instance for instance in record.instances if not instance.crowd]):
        return 0.0
    size = photo_size(record.path)
    covers = {name: np.zeros(size, bool) for name in {instance.name for instance in boxed}}
    for instance in boxed:
        x0, y0, x1, y1 = pixel_window(instance.box, *size)
        covers[instance.name][y0:y1, x0:x1] = True
    return max(float(cover.mean()) for cover in covers.values())


def cut(image: np.ndarray, window: Window) -> np.ndarray:
    """The window's pixels. Past the photo they are zero."""
    (x0, y0, x1, y1), (height, width) = window, image.shape[:2]
    inside = image[max(y0, 0) : y1, max(x0, 0) : x1]
    return cv2.copyMakeBorder(
        inside, max(-y0, 0), max(y1 - height, 0), max(-x0, 0), max(x1 - width, 0), cv2.BORDER_CONSTANT
    )


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Anti-aliased when shrinking, and bicubic when enlarging."""
    shrinks = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def shrunk(image: np.ndarray, shorter_side: int) -> np.ndarray:
    """`image` with its shorter side no longer than `shorter_side`."""
    scale = shorter_side / min(image.shape[:2])
    return resized(image, round(image.shape[0] * scale), round(image.shape[1] * scale)) if scale < 1 else image
