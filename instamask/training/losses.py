"""The translator's losses. Equation numbers are Gokaslan's, and norms are means.

Images are [batch, size, size, 3] and masks [batch, size, size, 1], in [-1, 1].
"""

from collections.abc import Sequence

import tensorflow as tf
from tensorflow import Tensor


def relativistic_loss(favoured: Tensor, other: Tensor) -> Tensor:
    """Relativistic average least squares (eq. 1): `favoured` should score 1 above the mean of `other`, and back.

    A discriminator favours the real scores, and a generator the fake ones.
    """
    above = tf.reduce_mean(tf.square(favoured - tf.reduce_mean(other) - 1))
    below = tf.reduce_mean(tf.square(other - tf.reduce_mean(favoured) + 1))
    return (above + below) / 2


def least_squares_losses(real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 1 as printed, which is CycleGAN's and InstaGAN's: the discriminator's loss, halved, and the generator's."""
    discriminator = (tf.reduce_mean(tf.square(real - 1)) + tf.reduce_mean(tf.square(fake))) / 2
    return discriminator, tf.reduce_mean(tf.square(fake - 1))


def l1_loss(first: Tensor, second: Tensor) -> Tensor:
    """The cycle and identity losses, on images and on masks (eq. 2 to 5)."""
    return tf.reduce_mean(tf.abs(first - second))


def context_loss(source: Tensor, output: Tensor, source_mask: Tensor, output_mask: Tensor) -> Tensor:
    """L1 change where both masks say background (eq. 6)."""
    background = tf.cast(tf.maximum(source_mask, output_mask) < 0, source.dtype)
    return tf.reduce_mean(background * tf.abs(source - output))


def feature_matching_loss(real_averages: Sequence[Tensor], fakes: Sequence[Tensor]) -> Tensor:
    """Squared distance of the fake batch's mean features from the real ones' moving average, over layers (eq. 7)."""
    pairs = zip(real_averages, fakes, strict=True)
    return tf.add_n([tf.reduce_mean(tf.square(tf.reduce_mean(fake, axis=0) - real)) for real, fake in pairs])


def smoothed_gap_loss(gap: Tensor, average_gap: Tensor) -> Tensor:
    """Eq. 7 with the fake side averaged too: the square of `average_gap`, descended through this batch's `gap`.

    One batch's mean is far from the class's mean however good its samples, and eq. 7 would make them all alike.
    """
    return tf.reduce_mean(tf.square(gap + tf.stop_gradient(average_gap - gap)))


def partner_mask_loss(mask: Tensor, partner_mask: Tensor) -> Tensor:
    return tf.reduce_mean(tf.square(mask - partner_mask))


def partner_colour_loss(colours: Tensor, partner: Tensor, partner_mask: Tensor) -> Tensor:
    """L1 distance on the partner's own pixels."""
    return tf.reduce_mean((partner_mask + 1) / 2 * tf.abs(colours - partner))


def partner_feature_loss(features: Sequence[Tensor], partner_features: Sequence[Tensor]) -> Tensor:
    """Cosine distance, patch by patch, averaged over the layers. It says where a head or a leg belongs."""

    def unit(maps: Tensor) -> Tensor:
        return tf.math.l2_normalize(tf.cast(maps, tf.float32), axis=-1)

    pairs = zip(features, partner_features, strict=True)
    return 1 - tf.reduce_mean([tf.reduce_mean(tf.reduce_sum(unit(a) * unit(b), axis=-1)) for a, b in pairs])
