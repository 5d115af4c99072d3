"""Fitting a new object into its scene: the scene's tones, colour and sharpness, and a shadow where it stands.

All is in the object's frame, with the photo's heading: float images [size, size, 3] in 0 to 255, and masks
[size, size, 1] in 0 to 1.
"""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.colour import luminance, match_colourfulness
from editcore.imageops.detail import blurred
from editcore.imageops.morphology import dilate
from instamask.inference.frames import FOOT_LINE

_AMBIENT = 0.12  # the share of the surroundings' mean chroma that falls on the object
_DAYLIGHT, _DIMMEST = 150.0, 0.55  # a usual frame's upper quartile; in a darker one, the object is dimmed
_SHARPER = 1.3  # how much sharper than the old one a new object may be
_SHADOW_DEPTH, _SHADOW_RISE = 0.028, 0.015  # the shadow's spread around its middle, which lies so far above the feet
_CONTACT, _DARKEST = 0.3, 0.55


def harmonized(colours: Tensor, mask: Tensor, view: Tensor, old_mask: Tensor, scene: Tensor) -> Tensor:
    """The generator's `colours` for its `mask`. `view` shows the old object, and `scene` is the whole photo, small."""
    black, white = (
        0.8 * _quantile(view, 1.0, 0.01),
        1.1 * tf.maximum(*(_quantile(x, 1.0, 0.995) for x in (view, scene))),
    )
    colours *= tf.clip_by_value(tf.sqrt(_quantile(view, 1.0, 0.75) / _DAYLIGHT), _DIMMEST, 1.0)
    darkest, lightest = (_quantile(colours, mask, share) for share in (0.03, 0.97))
    low = tf.maximum(darkest, black)
    high = tf.maximum(tf.minimum(lightest + low - darkest, white), low)
    colours = low + (colours - darkest) * (high - low + 1) / (lightest - darkest + 1)
    ambient = _mean(view - luminance(view), 1 - old_mask)
    colours += _AMBIENT * ambient * luminance(colours) / (_mean(luminance(view), 1 - old_mask) + 40)
    return match_colourfulness(colours, scene, tf.ones_like(scene[..., :1]))


def softness(colours: Tensor, mask: Tensor, view: Tensor, old_mask: Tensor) -> Tensor:
    """From 0 to 1: how far to blur the new object, where the old one was out of focus."""

    def sharpness(image: Tensor, where: Tensor) -> Tensor:
        fine = luminance(image) - (soft := blurred(luminance(image)))
        energies = (_mean(tf.square(band), where) + 0.1 for band in (fine, soft - blurred(blurred(soft))))
        return tf.sqrt(next(energies) / next(energies))

    return tf.clip_by_value(2 * (1 - _SHARPER * sharpness(view, dilate(old_mask, 1)) / sharpness(colours, mask)), 0, 1)


def shadow(mask: Tensor, before: Tensor, after: Tensor, old_mask: Tensor) -> Tensor:
    """The opacity of a soft shadow under the new `mask`.

    It is as dark as the ground was `before` the old one's shadow was filled in, and at least faint on
    anything rough. So a bird in the sky gets none.
    """
    rows = (tf.range(mask.shape[0], dtype=tf.float32)[:, None, None] + 0.5) / mask.shape[0]

    def under(silhouette: Tensor) -> Tensor:
        bulk = tf.reduce_sum(silhouette * rows**2, axis=0, keepdims=True)
        across = tf.minimum(2.5 * bulk / (tf.reduce_max(bulk) + 1e-3), 1.0)
        return blurred(blurred(across * tf.exp(-0.5 * tf.square((rows - FOOT_LINE + _SHADOW_RISE) / _SHADOW_DEPTH))))

    darkening = 1 - (luminance(before) + 8) / (luminance(after) + 8)
    ground = under(old_mask) * (1 - dilate(old_mask, 1))
    roughness = _mean(tf.abs(luminance(before) - blurred(luminance(before))), ground * (1 - dilate(old_mask, 3)))
    strength = tf.maximum(2 * _mean(darkening, ground), _CONTACT * tf.clip_by_value(roughness - 0.8, 0, 1))
    return tf.nn.relu(tf.minimum(strength, _DARKEST) * under(mask) - 0.02)


def _mean(image: Tensor, weights: Tensor) -> Tensor:
    return tf.reduce_sum(image * weights, axis=[0, 1]) / (tf.reduce_sum(weights) + 1e-3)


def _quantile(image: Tensor, weights: Tensor | float, share: float) -> Tensor:
    """Of the luminance."""
    levels = tf.cast(tf.clip_by_value(luminance(image), 0, 255), tf.int32)
    counts = tf.cumsum(tf.math.unsorted_segment_sum(weights + tf.zeros_like(image[..., :1]), levels, 256))
    return tf.reduce_sum(tf.cast(counts < share * counts[-1], tf.float32))
