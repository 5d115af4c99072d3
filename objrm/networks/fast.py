"""The `fast` preset's classifier, on DINO's features [batch, side, side, 384]."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.affinity import Affinity
from editcore.nn.backbones import Dino
from editcore.nn.layers import Block
from editcore.segment.classes.network import PRIOR_LOGIT

_TOP_PATCHES = 8


class DinoClassifier(Block):
    """Linear in each patch. A photo's logits [batch, classes] are the means of its top patches'.

    DINO writes what a whole photo shows into its emptiest patches, so with few classes, labels alone would pick the
    sky. Each patch therefore loses `background_penalty` × its backgroundness, and `centring` × the photo's mean score.
    """

    def __init__(self, classes: int, background_penalty: float, centring: float) -> None:
        super().__init__()
        self._background_penalty, self._centring = background_penalty, centring
        self.score = keras.layers.Dense(classes, kernel_initializer="zeros")
        self(tf.zeros([1, 2, 2, Dino.WIDTH]))

    def patch_logits(self, features: Tensor) -> Tensor:
        """The class activation maps, [batch, side, side, classes]."""
        scores = tf.cast(self.score(features), tf.float32) / 2
        shared = tf.reduce_mean(scores, axis=[1, 2], keepdims=True)
        return (
            scores
            - self._centring * shared
            - self._background_penalty * Affinity(tf.stop_gradient(features)).backgroundness()
            - PRIOR_LOGIT
        )

    def call(self, features: Tensor) -> Tensor:
        logits = self.patch_logits(features)
        by_class = tf.transpose(tf.reshape(logits, [logits.shape[0], -1, logits.shape[3]]), [0, 2, 1])
        return tf.reduce_mean(tf.math.top_k(by_class, min(_TOP_PATCHES, by_class.shape[2])).values, axis=-1)
