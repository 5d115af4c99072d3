"""Cutting and pasting parts of a photo of any size, inside a graph. Points are int32 (row, column) pairs."""

import tensorflow as tf
from tensorflow import Tensor

_REGION_GRID = 256


def extent(image: Tensor) -> Tensor:
    return tf.shape(image)[:2]


def bounds(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first point of a boolean mask's box, and the point past its last. The mask must not be empty."""
    rows, columns = (tf.cast(tf.where(tf.reduce_any(mask, axis))[:, 0], tf.int32) for axis in (1, 0))
    return tf.stack([rows[0], columns[0]]), tf.stack([rows[-1], columns[-1]]) + 1


def cut(image: Tensor, start: Tensor, size: Tensor, *, mirror: bool = False) -> Tensor:
    """A window of a [height, width, channels] image. Past its edge are zeros, or the image mirrored."""
    if not mirror:
        before, after = tf.maximum(-start, 0), tf.maximum(start + size - extent(image), 0)
        inside = tf.slice(image, tf.pad(start + before, [[0, 1]]), tf.concat([size - before - after, [-1]], axis=0))
        window = tf.pad(inside, tf.pad(tf.stack([before, after], axis=1), [[0, 1], [0, 0]]))
        return tf.ensure_shape(window, [None, None, image.shape[-1]])
    for axis in (0, 1):
        period = 2 * extent(image)[axis]
        place = (start[axis] + tf.range(size[axis])) % period
        image = tf.gather(image, tf.minimum(place, period - 1 - place), axis=axis)
    return image


def paste(image: Tensor, patch: Tensor, start: Tensor) -> Tensor:
    """`image` with `patch`, which must lie inside it, in place of its pixels."""
    (top, left), (bottom, right) = tf.unstack(start), tf.unstack(start + extent(patch))
    band = tf.concat([image[top:bottom, :left], patch, image[top:bottom, right:]], axis=1)
    return tf.ensure_shape(tf.concat([image[:top], band, image[bottom:]], axis=0), image.shape)


def resample(image: Tensor, size: Tensor | list[int], method: str = "bicubic") -> Tensor:
    """Anti-aliased resizing, to float32."""
    return tf.image.resize(image, size, method, antialias=True)


def grown(mask: Tensor, radius: int) -> Tensor:
    """The largest value within a square, for a float [height, width, 1] mask."""
    return tf.nn.max_pool2d(mask[None], 2 * radius + 1, 1, "SAME")[0]


def number_regions(mask: Tensor, reach: int) -> Tensor:
    """Number a boolean mask's connected regions from 1, as int32.

    Regions are found on a grid of at most 256 cells a side, and are joined across gaps of up to 2 × `reach` cells.
    """
    size = extent(mask)
    grid = tf.maximum(size * _REGION_GRID // tf.maximum(tf.reduce_max(size), _REGION_GRID), 1)
    covered = tf.sign(grown(tf.image.resize(tf.cast(mask, tf.float32)[..., None], grid, "area"), reach))

    def spread(labels: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell takes its largest neighbour's label, then the label of the cell that this one names."""
        near = covered * grown(labels, 1)
        far = tf.gather(tf.pad(tf.reshape(near, [-1]), [[1, 0]]), tf.cast(near, tf.int32))
        return far, tf.reduce_any(far != labels)

    places = tf.reshape(tf.cast(tf.range(tf.size(covered)) + 1, tf.float32), tf.shape(covered))
    labels, _ = tf.while_loop(
        lambda _, changed: changed,
        spread,
        (covered * places, True),
        (tf.TensorShape([None, None, 1]), tf.TensorShape([])),
    )
    numbers = tf.unique(tf.pad(tf.reshape(labels, [-1]), [[1, 0]])).idx[1:]
    return tf.image.resize(tf.reshape(numbers, tf.shape(covered)), size, "nearest")[..., 0] * tf.cast(mask, tf.int32)


def numbers_in(objects: Tensor) -> Tensor:
    """The positive values of an int32 map, rising."""
    return tf.cast(tf.where(tf.math.bincount(tf.reshape(objects, [-1]))[1:] > 0)[:, 0], tf.int32) + 1
