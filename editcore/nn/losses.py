"""Losses that several tasks share."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear


def perceptual_distance(
    first: Sequence[Tensor], second: Sequence[Tensor], weights: Sequence[np.ndarray] | None = None
) -> Tensor:
    """LPIPS's form: the squared distance of unit-length features, summed over the layers.

    Each layer is [batch, height, width, channels], and its `weights` are [channels].
    """

    def unit(features: Tensor) -> Tensor:
        return tf.math.l2_normalize(tf.cast(features, tf.float32), axis=-1, epsilon=1e-4)

    gaps = [tf.square(unit(a) - unit(b)) for a, b in zip(first, second, strict=True)]
    if weights is not None:
        gaps = [gap * weight for gap, weight in zip(gaps, weights, strict=True)]
    return tf.add_n([tf.reduce_mean(tf.reduce_sum(gap, axis=-1)) for gap in gaps])


def masked_least_squares(scores: Tensor, hole: Tensor, target: float) -> Tensor:
    """Mean squared error of `scores` [batch, cells, cells, 1] from `target`, over `hole` [batch, side, side, 1]."""
    weight = resize_bilinear(hole, scores.shape[1])
    return tf.reduce_sum(weight * tf.square(scores - target)) / tf.maximum(tf.reduce_sum(weight), 1.0)
