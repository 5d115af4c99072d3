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


def roi_align(maps: Tensor, boxes: Tensor, side: int) -> Tensor:
    """From each of `maps` [count, rows, columns, channels], its box of x0, y0, x1, y1 in shares of the map's sides.

    Gives [count, side, side, channels], sampled bilinearly.
    """
    cells = tf.cast(tf.shape(maps)[1:3], tf.float32)
    first, last = tf.unstack(tf.reshape(boxes, [-1, 2, 2])[..., ::-1] * cells + 0.5, axis=1)
    inset = (last - first) / (2 * side)
    padded = tf.pad(maps, [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    corners = tf.concat([(first + inset) / (cells + 1), (last - inset) / (cells + 1)], axis=1)
    return tf.image.crop_and_resize(padded, corners, tf.range(tf.shape(maps)[0]), [side, side])


def paste(image: Tensor, patch: Tensor, start: Tensor) -> Tensor:
    """`image` with `patch`, which must lie inside it, in place of its pixels. In a loop, only those rows are copied."""
    (top, left), (bottom, right) = tf.unstack(start), tf.unstack(start + image_size(patch))
    band = tf.concat([image[top:bottom, :left], patch, image[top:bottom, right:]], axis=1)
    return tf.ensure_shape(tf.tensor_scatter_nd_update(image, tf.range(top, bottom)[:, None], band), image.shape)


def paste_mask(mask: Tensor, marks: Tensor, start: Tensor) -> Tensor:
    """A boolean `mask` [height, width, 1] with the window `marks` [rows, columns, 1] added."""
    return paste(mask, crop_window(mask, start, image_size(marks)) | marks, start)
