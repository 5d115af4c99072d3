"""Colours of float images [height, width, 3] in 0 to 255."""

import tensorflow as tf
from tensorflow import Tensor

_TONED, _COLOURED = 0.7, 2.5  # levels by which a photo's chroma strays from any one tint


def luminance(image: Tensor) -> Tensor:
    """[height, width, 1]."""
    return tf.reduce_sum(tf.multiply(image, [0.299, 0.587, 0.114]), axis=-1, keepdims=True)


def match_colourfulness(image: Tensor, reference: Tensor, weights: Tensor) -> Tensor:
    """`image`, made grey or sepia if the `reference` is so where its `weights` [height, width, 1] are 1.

    In such a photo, chroma follows from luminance. That curve is fitted, and is applied as far as it fits.
    """

    def powers(picture: Tensor) -> Tensor:
        light = tf.clip_by_value(luminance(picture) / 127.5 - 1, -1, 1)
        return tf.reshape(tf.concat([tf.ones_like(light), light, light**2], axis=-1), [-1, 3])

    weights = tf.reshape(weights, [-1, 1])
    terms, chroma = weights * powers(reference), weights * tf.reshape(reference - luminance(reference), [-1, 3])
    curve = tf.linalg.solve(tf.matmul(terms, terms, transpose_a=True) + tf.eye(3), tf.matmul(terms, chroma, True))
    stray = tf.sqrt(tf.reduce_sum(tf.square(terms @ curve - chroma)) / (3 * tf.reduce_sum(weights) + 1))
    toned = luminance(image) + tf.reshape(powers(image) @ curve, tf.shape(image))
    return toned + tf.clip_by_value((stray - _TONED) / (_COLOURED - _TONED), 0, 1) * (image - toned)
