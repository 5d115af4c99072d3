"""Cropping and pasting windows of an image [height, width, channels] whose size is not known until the graph runs.

A point or a size is int32 [2]: the row, then the column.
"""

import tensorflow as tf
from tensorflow import Tensor


def image_size(image: Tensor) -> Tensor:
    return tf.shape(image)[:2]


def mask_bounds(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first point of a boolean mask [height, width]'s box, and the point past its last. It must not be empty."""
    rows = tf.where(tf.reduce_any(mask, axis=1))[:, 0]
    band = tf.cast(mask[rows[0] : rows[-1] + 1], tf.int32)  # down a column, `reduce_any` is slow
    columns = tf.where(tf.reduce_max(band, axis=0) > 0)[:, 0]
    corners = tf.cast([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]], tf.int32)
    return corners[0], corners[1]


def crop_window(image: Tensor, start: Tensor, size: Tensor, *, mirror: bool = False) -> Tensor:
    """[*size, channels]. Past the image's edge are zeros, or the image mirrored."""
    if not mirror:
        before, after = tf.maximum(-start, 0), tf.maximum(start + size - image_size(image), 0)
        inside = tf.slice(image, tf.pad(start + before, [[0, 1]]), tf.concat([size - before - after, [-1]], axis=0))
        window = tf.pad(inside, tf.pad(tf.stack([before, after], axis=1), [[0, 1], [0, 0]]))
        return tf.ensure_shape(window, [None, None, image.shape[-1]])
    for axis in (0, 1):
        period = 2 * image_size(image)[axis]
        place = (start[axis] + tf.range(size[axis])) % period
        image = tf.gather(image, tf.minimum(place, period - 1 - place), axis=axis)
    return image


def paste(image: Tensor, patch: Tensor, start: Tensor) -> Tensor:
    """`image` with `patch`, which must lie inside it, in place of its pixels."""
    (top, left), (bottom, right) = tf.unstack(start), tf.unstack(start + image_size(patch))
    band = tf.concat([image[top:bottom, :left], patch, image[top:bottom, right:]], axis=1)
    return tf.ensure_shape(tf.concat([image[:top], band, image[bottom:]], axis=0), image.shape)


def paste_mask(mask: Tensor, marks: Tensor, start: Tensor) -> Tensor:
    """A uint8 `mask` [height, width, 1] with 255 wherever the boolean window `marks` [rows, columns, 1] says so."""
    return paste(mask, tf.maximum(crop_window(mask, start, image_size(marks)), 255 * tf.cast(marks, tf.uint8)), start)
