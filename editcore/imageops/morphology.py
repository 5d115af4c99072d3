"""Mask morphology and refinement."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size
from editcore.imageops.resize import resize_nearest, shrink_mask, size_within

_GRID = 256
_PAMR_DILATIONS = (2, 5)
_PAMR_TEMPERATURE = 0.2  # as a share of the local contrast
_NOISE = 0.02  # contrast below this, on a scale of -1 to 1, counts as none


def dilate(mask: Tensor, radius: int) -> Tensor:
    """Grey dilation of a float mask [height, width, 1] by a square."""
    plane = tf.squeeze(mask, 2)
    for _ in range(2 if radius else 0):  # along each axis, with the other for channels: one channel alone is slow
        plane = tf.transpose(tf.squeeze(tf.nn.max_pool1d(tf.expand_dims(plane, 0), 2 * radius + 1, 1, "SAME"), 0))
    return tf.expand_dims(plane, 2)


def cell_shares(mask: Tensor) -> Tensor:
    """How much a boolean mask [height, width] covers of each cell of a grid, [up to 256, up to 256, 1]."""
    return shrink_mask(mask[..., None], size_within(image_size(mask), _GRID))


def connected_components(mask: Tensor, reach: int) -> Tensor:
    """From a boolean mask [height, width] to an int32 instance map, in which its components are numbered from 1.

    They are found on a grid of at most 256 cells a side, and are joined across gaps of up to 2 × `reach` cells.
    """
    covered = tf.sign(dilate(cell_shares(mask), reach))

    def propagate(labels: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        """A round of union-find: a label is its root cell's index. Roots hook onto larger labels, then paths halve."""
        near = tf.pad(tf.reshape(covered * dilate(labels, 1), [-1]), [[1, 0]])
        roots = tf.pad(tf.reshape(tf.cast(labels, tf.int32), [-1]), [[1, 0]])
        far = tf.maximum(near, tf.math.unsorted_segment_max(near, roots, tf.size(near)))
        for _ in range(3):
            far = tf.gather(far, tf.cast(far, tf.int32))
        far = tf.reshape(far[1:], tf.shape(labels))
        return far, tf.reduce_any(far != labels)

    indices = tf.reshape(tf.cast(tf.range(tf.size(covered)) + 1, tf.float32), tf.shape(covered))
    shapes = tf.TensorShape([None, None, 1]), tf.TensorShape([])
    labels, _ = tf.while_loop(lambda _, changed: changed, propagate, (covered * indices, True), shapes)
    ids = tf.unique(tf.pad(tf.reshape(labels, [-1]), [[1, 0]])).idx[1:]
    return resize_nearest(tf.reshape(ids, image_size(covered)), image_size(mask)) * tf.cast(mask, tf.int32)


def instance_areas(instances: Tensor) -> Tensor:
    """The pixels that each id of an int32 instance map has, [largest id + 1]. The background counts as 0."""
    return tf.pad(tf.math.bincount(tf.reshape(instances, [-1]))[1:], [[1, 0]])


def instance_ids(instances: Tensor) -> Tensor:
    """The ids that occur in an int32 instance map, rising."""
    return tf.cast(tf.where(instance_areas(instances) > 0)[:, 0], tf.int32)


def pamr(probabilities: Tensor, image: Tensor, iterations: int) -> Tensor:
    """Pixel-adaptive mask refinement (Araslanov and Roth, 2020), which moves a coarse map's edges onto an image's.

    Each pixel of `probabilities` [side, side, 1] is averaged with its neighbours of most alike colour in `image`
    [side, side, 3].
    """
    distances = tf.reduce_mean(tf.abs(_neighbours(image) - image), axis=-1, keepdims=True)
    weights = tf.nn.softmax(-distances / (_PAMR_TEMPERATURE * (tf.reduce_mean(distances, axis=0) + _NOISE)), axis=0)
    for _ in range(iterations):
        probabilities = tf.reduce_sum(weights * _neighbours(probabilities), axis=0)
    return probabilities


def _neighbours(image: Tensor) -> Tensor:
    """[16, side, side, channels]: the image shifted in eight directions by each dilation."""
    rim, side = max(_PAMR_DILATIONS), image.shape[0]
    padded = tf.pad(image, [[rim, rim], [rim, rim], [0, 0]], "SYMMETRIC")
    shifts = [(y * step, x * step) for step in _PAMR_DILATIONS for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    return tf.stack([padded[rim + y : rim + y + side, rim + x : rim + x + side] for y, x in shifts])
