"""The head that marks classes, on DINO's features [batch, side, side, 384]. It is the remover's mask generator."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.affinity import Affinity
from editcore.nn.backbones import Dino
from editcore.nn.layers import Block, fan_in_initializer, gelu

PRIOR_LOGIT = 3.5  # taken off every logit, so that a class starts out absent, and weight decay draws it that way


class DinoMasker(Block):
    """Gives logits [batch, side, side, classes]. One output is added to them all, to learn objectness."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.hidden, self.score, self.any_object = (
            keras.layers.Dense(units, kernel_initializer=fan_in_initializer()) for units in (width, classes, 1)
        )
        self.local = keras.layers.DepthwiseConv2D(3, padding="same")
        self.direct = keras.layers.Dense(classes, kernel_initializer="zeros")
        self(tf.zeros([1, 2, 2, Dino.WIDTH]), None)

    def call(self, features: Tensor, image: Tensor | None) -> Tensor:
        x = gelu(self.hidden(features) / 2)
        x += gelu(self.local(x))
        return tf.cast(self.score(x) + self.any_object(x) + self.direct(features) / 2, tf.float32) - PRIOR_LOGIT

    @staticmethod
    def masks(logits: Tensor, features: Tensor) -> Tensor:
        return Affinity(features)(tf.sigmoid(logits))
