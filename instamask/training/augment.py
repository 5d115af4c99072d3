"""Differentiable augmentation before a discriminator (Zhao et al., 2020)."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import separable_product
from editcore.nn.randomness import StatelessRng


class DiffAugment:
    """One random brightness, saturation, zoom and shift for each place in a batch, for several batches alike."""

    def __init__(self, random: StatelessRng, count: int, size: int, strength: float) -> None:
        self._brightness = 0.2 * strength * random.uniform([count, 1, 1, 1], -1.0, 1.0)
        self._saturation = 1 + 0.5 * strength * random.uniform([count, 1, 1, 1], -1.0, 1.0)
        zoom, *shifts = tf.unstack(0.12 * strength * random.uniform([3, count, 1], -1.0, 1.0))
        pixels, middle = tf.range(size, dtype=tf.float32), (size - 1) / 2
        sources = [
            tf.clip_by_value((pixels - middle) * (1 + zoom) + middle * (1 + shift), 0, size - 1) for shift in shifts
        ]
        # Linear interpolation as matrices, [count, 1, output pixel, input pixel].
        self._down, self._across = (tf.nn.relu(1 - tf.abs(source[:, None, :, None] - pixels)) for source in sources)

    def __call__(self, images: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Masks [count, size, size, 1] move with their images [count, size, size, 3], and keep their values."""
        grey = tf.reduce_mean(images, axis=-1, keepdims=True)
        layers = tf.concat([grey + (images - grey) * self._saturation + self._brightness, masks], axis=-1)
        images, masks = tf.split(separable_product(layers, self._down, self._across), [3, -1], axis=-1)
        return images, masks
