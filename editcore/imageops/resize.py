"""Resizing maps, images and masks."""

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

_FINEST_OUTLINE = 2048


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
        labels = tf.gather(labels, nearest_cells(tf.shape(labels)[axis], size[axis]), axis=axis)
    return labels


def nearest_cells(cells: Tensor, pixels: Tensor) -> Tensor:
    """Along one axis, the cell that each pixel's centre lies in."""
    return (2 * tf.range(pixels, dtype=tf.int64) + 1) * tf.cast(cells, tf.int64) // tf.cast(2 * pixels, tf.int64)


def shrink_mask(mask: Tensor, size: Tensor | list[int]) -> Tensor:
    """A boolean mask [height, width, 1] as the share that it covers of each pixel of `size`."""
    return tf.image.resize(tf.cast(mask, tf.uint8), size, "area")


def upsample_mask(scores: Tensor, size: Tensor) -> Tensor:
    """Where `scores` [rows, columns, 1] are over a half: a boolean [*size, 1] with a smooth outline.

    Past 2,048 px a side it is enlarged as booleans, which takes a quarter of the memory.
    """
    smooth = tf.image.resize(scores, tf.minimum(size, _FINEST_OUTLINE))[..., 0] > 0.5
    fits = tf.reduce_max(size) <= _FINEST_OUTLINE
    return tf.cond(fits, lambda: smooth, lambda: resize_nearest(smooth, size))[..., None]


def size_within(size: Tensor, longest: int) -> Tensor:
    """A height and width, scaled down if need be to that longer side."""
    wide = tf.cast(size, tf.int64)
    return tf.cast(tf.maximum(wide * longest // tf.maximum(tf.reduce_max(wide), longest), 1), tf.int32)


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
