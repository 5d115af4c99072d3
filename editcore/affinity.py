"""Which of a photo's patches belong together, by the likeness of DINO's features."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.backbones import Dino

_TEMPERATURE = 0.07


class Affinity:
    """Spreads maps over patches that look alike, which DINO's do across one object."""

    def __init__(self, features: Tensor) -> None:
        patches = tf.reshape(tf.cast(features, tf.float32), [features.shape[0], -1, Dino.WIDTH])
        patches = tf.math.l2_normalize(patches, axis=-1) * _TEMPERATURE**-0.5
        self._grid = features.shape[:3]
        self._weights = tf.nn.softmax(tf.matmul(patches, patches, transpose_b=True))

    def __call__(self, maps: Tensor, times: int = 1) -> Tensor:
        rows = tf.reshape(maps, [maps.shape[0], -1, maps.shape[3]])
        for _ in range(times):
            rows = tf.matmul(self._weights, rows)
        return tf.reshape(rows, maps.shape)

    def backdrop(self) -> Tensor:
        """From 0 to 1, how much each patch belongs with the photo's border, as sky, grass and walls do."""
        batch, side, _ = self._grid
        border = 1 - tf.pad(tf.ones([batch, side - 2, side - 2, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]])
        return tf.minimum(self(border / tf.reduce_mean(border), times=4), 1.0)
