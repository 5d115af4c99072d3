"""Three ways to resize."""

import numpy as np
import tensorflow as tf
from tensorflow import Tensor


def resize_bilinear(maps: Tensor, size: int) -> Tensor:
    """Square maps [batch, old, old, channels] to [batch, size, size, channels], anti-aliased and in their own dtype.

    This is the one for networks and losses: XLA cannot compile `tf.image.resize` with anti-aliasing.
    """
    old = maps.shape[1]
    if old == size:
        return maps
    centres = (np.arange(size) + 0.5) * old / size - 0.5
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(old)) / max(old / size, 1), 0)
    matrix = tf.constant(weights / weights.sum(axis=1, keepdims=True), maps.dtype)
    return separable_product(maps, matrix, matrix)


def resize_bicubic(image: Tensor, size: Tensor | list[int]) -> Tensor:
    """An image [height, width, channels] of any size to float32 [*size, channels], anti-aliased. It may overshoot."""
    return tf.image.resize(image, size, "bicubic", antialias=True)


def resize_nearest(labels: Tensor, size: Tensor) -> Tensor:
    """A label map [height, width] to `size`. `tf.image.resize` is ten times slower at this."""
    for axis in (1, 0):
        centres = 2 * tf.range(size[axis], dtype=tf.int64) + 1
        cells = centres * tf.cast(tf.shape(labels)[axis], tf.int64) // tf.cast(2 * size[axis], tf.int64)
        labels = tf.gather(labels, cells, axis=axis)
    return labels


def separable_product(maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Maps [batch, height, width, channels] times a matrix [new, old] along each axis.

    Matrices [batch, 1, new, old] give each image its own.
    """
    _, height, width, channels = maps.shape
    if channels < 16:  # too few to be a side of a matrix product
        planes = tf.matmul(tf.matmul(down, tf.transpose(maps, [0, 3, 1, 2])), across, transpose_b=True)
        return tf.transpose(planes, [0, 2, 3, 1])
    rows = tf.matmul(down, tf.reshape(maps, [-1, 1, height, width * channels]))
    return tf.matmul(across, tf.reshape(rows, [-1, down.shape[-2], width, channels]))
