"""Boxes, windows and resizing on NumPy images."""

from typing import Any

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
    x, y, width, height = cv2.boundingRect(mask.astype(bool, copy=False).view(np.uint8))
    return x, y, x + width, y + height


def largest_cover(record: Record) -> float:
    """The largest share of a photo that the boxes of one class cover, crowds aside."""
    if not (boxed := [instance for instance in record.instances if not instance.crowd]):
        return 0.0
    size = photo_size(record.path)
    covers = {name: np.zeros(size, bool) for name in {instance.name for instance in boxed}}
    for instance in boxed:
        x0, y0, x1, y1 = pixel_windows(np.array(instance.box), np.array(size)).astype(int)
        covers[instance.name][y0:y1, x0:x1] = True
    return max(float(cover.mean()) for cover in covers.values())


def crop_padded(image: np.ndarray, window: Window) -> np.ndarray:
    """The window's pixels. Past the photo they are zero."""
    (x0, y0, x1, y1), (height, width) = window, image.shape[:2]
    inside = image[max(y0, 0) : y1, max(x0, 0) : x1]
    return cv2.copyMakeBorder(
        inside, max(-y0, 0), max(y1 - height, 0), max(-x0, 0), max(x1 - width, 0), cv2.BORDER_CONSTANT
    )


def resize_area(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """By area averaging, which anti-aliases. To enlarge, it is bicubic."""
    shrinks = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def iou(first: np.ndarray, second: np.ndarray) -> float:
    """Of two boolean masks. Two empty ones agree."""
    union = np.count_nonzero(first | second)
    return float(np.count_nonzero(first & second) / union) if union else 1.0


def pixel_windows(boxes: Any, size: Any, ops: Any = np) -> Any:
    """The pixels nearest to float `boxes` [..., 4], in a photo whose height and width are `size`. Floats too.

    A box that touches the photo keeps at least one pixel, and any other has none. In a graph, `ops` is `keras.ops`.
    """
    first, last = (ops.clip(corner, 0, size[::-1]) for corner in (boxes[..., :2], boxes[..., 2:]))
    start = ops.minimum(ops.round(first), ops.ceil(last) - 1)
    windows = ops.concatenate([start, ops.maximum(ops.round(last), start + 1)], axis=-1)
    return ops.where(ops.all(last > first, axis=-1, keepdims=True), windows, 0.0)


def scaled_size(image: np.ndarray, scale: float) -> tuple[int, int]:
    """Its height and width times `scale`, and at least 1."""
    return max(round(image.shape[0] * scale), 1), max(round(image.shape[1] * scale), 1)


def size_within(image: np.ndarray, shorter_side: int) -> tuple[int, int]:
    """Its height and width, scaled down if need be to that shorter side."""
    return scaled_size(image, min(shorter_side / min(image.shape[:2]), 1))
