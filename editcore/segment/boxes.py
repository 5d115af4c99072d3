"""From boxes to an instance map, for training, the command line, Python and the SavedModel alike."""

from collections.abc import Callable

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from editcore.imageops.crops import crop_window, image_size, paste

SegmentBox = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a box's index, first point and size, to its object's boolean mask [rows, columns] and where that starts."""


def boxes_to_instances(boxes: Tensor, size: Tensor, segment: SegmentBox) -> Tensor:
    """An int32 instance map of `size`, with n + 1 on the object of `boxes[n]`. Of two that overlap, the smaller wins.

    `boxes` is float32 [count, 4]: x0, y0, x1, y1. One that covers no pixel is passed over, so zeros can pad a batch.
    Outside a graph, `segment` may be NumPy code.
    """
    windows = tf.cast(pixel_windows(boxes, tf.cast(size, tf.float32), keras.ops), tf.int32)
    corners = tf.reshape(windows, [-1, 2, 2])[..., ::-1]
    order = tf.argsort(-tf.reduce_prod(boxes[:, 2:] - boxes[:, :2], axis=1), stable=True)

    def add(instances: Tensor, index: Tensor) -> Tensor:
        first, last = tf.unstack(corners[index])

        def added() -> Tensor:
            mask, start = segment(index, first, last - first)
            window = crop_window(instances, start, image_size(mask))
            return paste(instances, tf.where(mask[..., None], index + 1, window), start)

        return tf.cond(tf.reduce_all(last > first), added, lambda: instances)

    blank = tf.ensure_shape(tf.zeros(size, tf.int32), [None, None])[..., None]
    return tf.foldl(add, order, blank, parallel_iterations=1)[..., 0]
