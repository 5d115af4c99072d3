"""Discriminators on frozen features, which learn from few photos in few steps."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.convolution import Conv
from editcore.layers import Block, leaky, small_start


class FeatureHead(Block):
    """Three convolutions on one map of frozen features. Gives a float32 score for each patch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.mix, self.score = (
            Conv(filters, kernel, kernel_initializer=small_start())
            for filters, kernel in ((width, 1), (width, 3), (1, 3))
        )

    def call(self, features: Tensor) -> Tensor:
        return tf.cast(self.score(leaky(self.mix(leaky(self.project(features))))), tf.float32)
