"""Boxes in a graph, float32 [..., 4] of x0, y0, x1, y1: their overlaps, their pixels and their instance map."""

from collections.abc import Callable

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from editcore.imageops.crops import crop_window, image_size, mask_bounds, paste

SegmentBox = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a box's index, first point and size, to its object's boolean mask [rows, columns] and where that starts."""


def box_area(boxes: Tensor) -> Tensor:
    sides = tf.nn.relu(boxes[..., 2:] - boxes[..., :2])
    return sides[..., 0] * sides[..., 1]


def intersection(first: Tensor, second: Tensor) -> Tensor:
    """The area that two boxes share. This and `box_iou` broadcast."""
    (x0, y0, x1, y1), (left, top, right, bottom) = tf.unstack(first, 4, axis=-1), tf.unstack(second, 4, axis=-1)
    across, down = tf.minimum(x1, right) - tf.maximum(x0, left), tf.minimum(y1, bottom) - tf.maximum(y0, top)
    return tf.nn.relu(across) * tf.nn.relu(down)


def box_iou(first: Tensor, second: Tensor) -> Tensor:
    shared = intersection(first, second)
    return shared / (box_area(first) + box_area(second) - shared + 1e-9)


def generalized_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU less the share of both boxes' hull that neither covers (Rezatofighi et al., 2019)."""
    corners = tf.minimum(first, second)[..., :2], tf.maximum(first, second)[..., 2:]
    union = box_area(first) + box_area(second) - intersection(first, second)
    return box_iou(first, second) - 1 + union / (box_area(tf.concat(corners, axis=-1)) + 1e-9)


def widened(boxes: Tensor, share: float) -> Tensor:
    """By that share of their sides, at each edge."""
    rim = share * (boxes[..., 2:] - boxes[..., :2])
    return boxes + tf.concat([-rim, rim], axis=-1)


def relative_to(boxes: Tensor, frames: Tensor) -> Tensor:
    """`boxes` as shares of the sides of `frames`. It broadcasts."""
    first, sides = frames[..., :2], frames[..., 2:] - frames[..., :2]
    return (boxes - tf.concat([first, first], axis=-1)) / tf.concat([sides, sides], axis=-1)


def box_pixels(box: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """The first point and the size of a box's pixels in a photo of `size`, each int32 [2]: rows, then columns."""
    window = tf.cast(pixel_windows(box, tf.cast(size, tf.float32), keras.ops), tf.int32)
    first, last = tf.unstack(tf.reshape(window, [2, 2])[:, ::-1])
    return first, last - first


def instance_boxes(instances: Tensor, ids: Tensor) -> Tensor:
    """The box of each of `ids` in an int32 instance map."""

    def box(number: Tensor) -> Tensor:
        return tf.cast(tf.concat([corner[::-1] for corner in mask_bounds(instances == number)], 0), tf.float32)

    return tf.map_fn(box, ids, fn_output_signature=tf.TensorSpec([4]))


def boxes_to_instances(boxes: Tensor, size: Tensor, segment: SegmentBox) -> Tensor:
    """An int32 instance map of `size`, with n + 1 on the object of `boxes[n]`. Of two that overlap, the smaller wins.

    `boxes` is float32 [count, 4]: x0, y0, x1, y1. One that covers no pixel is passed over, so zeros can pad a batch.
    Outside a graph, `segment` may be NumPy code.
    """
    order = tf.argsort(-box_area(boxes), stable=True)

    def add(instances: Tensor, index: Tensor) -> Tensor:
        first, sides = box_pixels(tf.gather(boxes, index), size)

        def added() -> Tensor:
            mask, start = segment(index, first, sides)
            window = crop_window(instances, start, image_size(mask))
            return paste(instances, tf.where(mask[..., None], index + 1, window), start)

        return tf.cond(tf.reduce_all(sides > 0), added, lambda: instances)

    blank = tf.ensure_shape(tf.zeros(size, tf.int32), [None, None])[..., None]
    return tf.foldl(add, order, blank, parallel_iterations=1)[..., 0]
