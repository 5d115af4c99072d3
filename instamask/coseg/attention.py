"""The `paper` preset: Chen, Huang and Nakayama's channel attention (2018), in its plain form, CA."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.backbones import TunedVgg
from editcore.convolution import Conv
from editcore.layers import Block, InstanceNorm
from instamask.coseg.config import CosegConfig

_WIDTH = 512


class Normed(Block):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.conv, self.norm = Conv(width, kernel), InstanceNorm(width)

    def call(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class AttentionNetwork(Block):
    """A *concept* is a weight for each channel of VGG-16's last map, taken from the other photos."""

    CONCEPT = _WIDTH

    def __init__(self, config: CosegConfig) -> None:
        super().__init__()
        self.encoder = TunedVgg()
        self.widen, self.narrow = keras.layers.Dense(4096, "tanh"), keras.layers.Dense(_WIDTH, "sigmoid")
        self.blocks = [[Normed(_WIDTH, 3), Normed(_WIDTH, 3)] for _ in range(2)]
        self.doublings = [Normed(_WIDTH >> times, 5) for times in range(1, 6)]
        self.logits = Conv(2, 7)
        features = tf.zeros([2, 1, 1, _WIDTH])
        self(None, features, self.attention(features))

    def attention(self, features: Tensor) -> Tensor:
        return self.narrow(self.widen(tf.reduce_mean(features, axis=[1, 2])))

    def concept(self, files: Sequence[Path]) -> np.ndarray:
        """The mean attention of the photos with these cached features."""
        return np.mean([self.attention(np.load(file)[None].astype(np.float32))[0] for file in files], axis=0)

    def presence(self, features: Tensor, concepts: Tensor) -> Tensor:
        """It has no measure of presence but its mask."""
        return tf.ones_like(features[..., 0], tf.float32)

    def call(self, image: Tensor | None, features: Tensor, concepts: Tensor) -> Tensor:
        """The difference of its two classes' logits, at the image's size."""
        x = features * concepts[:, None, None]
        for first, second in self.blocks:
            x = tf.nn.relu(x + second(tf.nn.relu(first(x))))
        for doubling in self.doublings:
            x = tf.nn.relu(doubling(tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 4]), 2)))
        logits = tf.cast(self.logits(x), tf.float32)
        return logits[..., 1:] - logits[..., :1]
