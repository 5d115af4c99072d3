"""The `fast` preset's heads on DINO's patches."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.backbones import Dino
from editcore.convolution import DepthwiseConv
from editcore.layers import small_start

_TEMPERATURE = 0.07
_TOP_PATCHES = 8
_RARE = 3.5  # taken off every logit, so that a class starts out absent, and weight decay draws it that way


class Affinity:
    """Spreads maps over patches that look alike, which DINO's do across one object."""

    def __init__(self, features: Tensor) -> None:
        patches = tf.reshape(tf.cast(features, tf.float32), [features.shape[0], -1, Dino.WIDTH])
        patches = tf.math.l2_normalize(patches, axis=-1) * _TEMPERATURE**-0.5
        self._weights = tf.nn.softmax(tf.matmul(patches, patches, transpose_b=True))

    def __call__(self, maps: Tensor, times: int = 1) -> Tensor:
        rows = tf.reshape(maps, [maps.shape[0], -1, maps.shape[3]])
        for _ in range(times):
            rows = tf.matmul(self._weights, rows)
        return tf.reshape(rows, maps.shape)


def backdrop(features: Tensor) -> Tensor:
    """From 0 to 1, how much each patch belongs with the photo's border, as sky, grass and walls do."""
    batch, side = features.shape[:2]
    border = 1 - tf.pad(tf.ones([batch, side - 2, side - 2, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]])
    return tf.minimum(Affinity(tf.stop_gradient(features))(border / tf.reduce_mean(border), times=4), 1.0)


class DinoClassifier(keras.Layer):
    """Linear in each patch. A photo's logit is the mean of its highest ones.

    DINO writes what a whole photo shows into its emptiest patches, so with few classes, labels alone would pick the
    sky. Each patch therefore loses `doubt` × its `backdrop`, and `centring` × the photo's mean score.
    """

    def __init__(self, classes: int, doubt: float, centring: float) -> None:
        super().__init__()
        self._doubt, self._centring = doubt, centring
        self.score = keras.layers.Dense(classes, kernel_initializer="zeros")
        self(tf.zeros([1, 2, 2, Dino.WIDTH]))

    def patch_logits(self, features: Tensor) -> Tensor:
        scores = tf.cast(self.score(features), tf.float32) / 2
        shared = tf.reduce_mean(scores, axis=[1, 2], keepdims=True)
        return scores - self._centring * shared - self._doubt * backdrop(features) - _RARE

    def call(self, features: Tensor) -> Tensor:
        logits = self.patch_logits(features)
        by_class = tf.transpose(tf.reshape(logits, [logits.shape[0], -1, logits.shape[3]]), [0, 2, 1])
        return tf.reduce_mean(tf.math.top_k(by_class, min(_TOP_PATCHES, by_class.shape[2])).values, axis=-1)


class DinoMasker(keras.Layer):
    """Gives each class's logit at each patch. One output is added to them all, to learn what any object looks like."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.hidden, self.score, self.any_object = (
            keras.layers.Dense(units, kernel_initializer=small_start()) for units in (width, classes, 1)
        )
        self.local = DepthwiseConv(3)
        self.direct = keras.layers.Dense(classes, kernel_initializer="zeros")
        self(tf.zeros([1, 2, 2, Dino.WIDTH]), None)

    def call(self, features: Tensor, image: Tensor | None) -> Tensor:
        x = tf.nn.gelu(self.hidden(features) / 2)
        x += tf.nn.gelu(self.local(x))
        return tf.cast(self.score(x) + self.any_object(x) + self.direct(features) / 2, tf.float32) - _RARE

    @staticmethod
    def masks(logits: Tensor, features: Tensor) -> Tensor:
        return Affinity(features)(tf.sigmoid(logits))
