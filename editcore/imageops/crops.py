"""Cropping and pasting windows of an image [height, width, channels] whose size is not known until the graph runs.

A point or a size is int32 [2]: the row, then the column.
"""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import nearest_cells


def image_size(image: Tensor) -> Tensor:
    return tf.shape(image)[:2]


def mask_bounds(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first point of a boolean mask [height, width]'s box, and the point past its last. It must not be empty."""
    rows = tf.where(tf.reduce_any(mask, axis=1))[:, 0]
    band = tf.cast(mask[rows[0] : rows[-1] + 1], tf.uint8)  # down a column, `reduce_any` is slow
    columns = tf.where(tf.reduce_max(band, axis=0) > 0)[:, 0]
    corners = tf.cast([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]], tf.int32)
    return corners[0], corners[1]


def crop_window(image: Tensor, start: Tensor, size: Tensor) -> Tensor:
    """[*size, channels]. Past the image's edge are zeros."""
    before, after = tf.maximum(-start, 0), tf.maximum(start + size - image_size(image), 0)
    inside = tf.slice(image, tf.pad(start + before, [[0, 1]]), tf.concat([size - before - after, [-1]], axis=0))
    window = tf.pad(inside, tf.pad(tf.stack([before, after], axis=1), [[0, 1], [0, 0]]))
    return tf.ensure_shape(window, [None, None, image.shape[-1]])


def sample_window(
    image: Tensor, start: Tensor, size: Tensor, most: int | None = None, photo_size: Tensor | None = None
) -> Tensor:
    """A window's pixels, thinned out to at `most` so many a side. Past its edge, the image is mirrored.

    The window is in the pixels of a photo of `photo_size`, which an `image` or a map covers at any resolution.
    """
    sides = image_size(image) if photo_size is None else photo_size
    counts = size if most is None else tf.minimum(size, most)
    for axis in (0, 1):
        places = mirrored(start[axis] + tf.cast(nearest_cells(size[axis], counts[axis]), tf.int32), sides[axis])
        image = tf.gather(image, tf.gather(nearest_cells(image_size(image)[axis], sides[axis]), places), axis=axis)
    return image


def mirrored(places: Tensor, length: Tensor) -> Tensor:
    """Coordinates along an axis, reflected back into it at its ends."""
    places %= 2 * length
    return tf.minimum(places, 2 * length - 1 - places)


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
    """`image` with `patch`, which must lie inside it, in place of its pixels. A loop does this in place."""
    pasted = tf.raw_ops.TensorStridedSliceUpdate(
        input=image, begin=start, end=start + image_size(patch), strides=[1, 1], value=patch
    )
    return tf.ensure_shape(pasted, image.shape)


def paste_mask(mask: Tensor, marks: Tensor, start: Tensor) -> Tensor:
    """A boolean `mask` [height, width, 1] with the window `marks` [rows, columns, 1] added."""
    return paste(mask, crop_window(mask, start, image_size(marks)) | marks, start)
