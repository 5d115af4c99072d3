"""Filling a hole smoothly, by push-pull (Gortler et al., 1996)."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear


def push_pull_fill(maps: Tensor, hole: Tensor) -> Tensor:
    """Each hole pixel of square `maps` [batch, size, size, channels] takes the mean of the nearest known ones."""
    levels = [tf.concat([maps, tf.ones_like(hole)], axis=-1) * (1 - hole)]
    while levels[-1].shape[1] > 1:
        levels.append(tf.nn.avg_pool2d(levels[-1], 2, 2, "SAME"))
    filled = tf.zeros_like(levels[-1][..., :-1])
    for level in reversed(levels):
        total, known = level[..., :-1], level[..., -1:]
        mean, trust = total / tf.maximum(known, 1e-6), tf.minimum(4 * known, 1.0)
        filled = trust * mean + (1 - trust) * resize_bilinear(filled, level.shape[1])
    return filled
