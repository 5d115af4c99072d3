"""Which of a photo's patches belong together, by the cosine similarity of DINO's features."""

import tensorflow as tf
from tensorflow import Tensor

_TEMPERATURE = 0.07


class Affinity:
    """Propagates maps by a random walk among similar patches, as those of one object are.

    `features` is [batch, side, side, 384].
    """

    def __init__(self, features: Tensor) -> None:
        patches = tf.reshape(tf.cast(features, tf.float32), [features.shape[0], -1, features.shape[3]])
        patches = tf.math.l2_normalize(patches, axis=-1) * _TEMPERATURE**-0.5
        self._grid = features.shape[:3]
        self._transitions = tf.nn.softmax(tf.matmul(patches, patches, transpose_b=True))

    def __call__(self, maps: Tensor, steps: int = 1) -> Tensor:
        """[batch, side, side, channels], in and out."""
        rows = tf.reshape(maps, [maps.shape[0], -1, maps.shape[3]])
        for _ in range(steps):
            rows = tf.matmul(self._transitions, rows)
        return tf.reshape(rows, maps.shape)

    def backgroundness(self) -> Tensor:
        """[batch, side, side, 1] from 0 to 1: each patch's affinity with the border, which sky and grass have."""
        batch, side, _ = self._grid
        border = 1 - tf.pad(tf.ones([batch, side - 2, side - 2, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]])
        return tf.minimum(self(border / tf.reduce_mean(border), steps=4), 1.0)
