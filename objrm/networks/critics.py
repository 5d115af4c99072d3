"""The two adversaries of Shetty et al., for both presets. The published width of each is 64."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.layers import Block, Conv, leaky_relu, normal_initializer
from objrm.networks.paper import SLOPE

_INITIALIZERS = {"normal": normal_initializer, "he": keras.initializers.HeNormal}
MASK_SIDE = 32
"""Of the masks that the shape critic sees."""


class ShapeCritic(Block):
    """D_M, a projection critic: scores [batch] of masks [batch, 32, 32, 1] as examples of their target classes."""

    def __init__(self, classes: int, width: int, start: str) -> None:
        super().__init__()
        self.convs = [Conv(width << level, 4, 2, kernel_initializer=_INITIALIZERS[start]()) for level in range(4)]
        self.score = Conv(1, use_bias=False, kernel_initializer=_INITIALIZERS[start]())
        self.embed = keras.layers.Dense(8 * width, use_bias=False, kernel_initializer=_INITIALIZERS[start]())
        self._targets = classes + 1
        self(tf.zeros([2, MASK_SIDE, MASK_SIDE, 1]), tf.zeros([2], tf.int32))

    def call(self, x: Tensor, target: Tensor) -> Tensor:
        for conv in self.convs:
            x = leaky_relu(conv(x), SLOPE)
        pooled = tf.math.l2_normalize(tf.cast(tf.reduce_mean(x, axis=[1, 2]), tf.float32), axis=-1, epsilon=1e-4)
        fit = tf.reduce_sum(pooled * tf.cast(self.embed(tf.one_hot(target, self._targets)), tf.float32), axis=-1)
        return tf.reduce_mean(tf.cast(self.score(x), tf.float32), axis=[1, 2, 3]) + fit


class RealismCritic(Block):
    """D_rf: from images [batch, size, size, 3] to real/fake scores [batch, size / 8, size / 8, 1]."""

    def __init__(self, width: int, start: str) -> None:
        super().__init__()
        layers = ((1, 1), (1, 2), (2, 2), (4, 2), (8, 1), (8, 1), (8, 1))
        self.convs = [
            Conv(factor * width, 3, stride, kernel_initializer=_INITIALIZERS[start]()) for factor, stride in layers
        ]
        self.score = Conv(1, use_bias=False, kernel_initializer=_INITIALIZERS[start]())
        self(tf.zeros([2, 8, 8, 3]))

    def call(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            x = leaky_relu(conv(x), SLOPE)
        return tf.cast(self.score(x), tf.float32)
