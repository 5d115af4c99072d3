"""A small residual network, which corrects a smooth enlargement."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.checkpoint import load_network
from editcore.imageops.resize import resize_bilinear
from editcore.nn.layers import Block, Conv, PreActivationBlock, in_sequence, leaky_relu
from instamask.upscaler.config import SCALE, SHIPPED_UPSCALER, UpscaleConfig


class Upscaler(Block):
    """Enlarges images [batch, size, size, 3] in [-1, 1] by `SCALE`."""

    def __init__(self, config: UpscaleConfig) -> None:
        super().__init__(autocast=False)
        self.body: list[keras.Layer] = [Conv(config.width, 5)]
        self.body += [PreActivationBlock(config.width) for _ in range(config.blocks)]
        self.paint = Conv(3 * SCALE**2, kernel_initializer="zeros")
        self(tf.zeros([2, 8, 8, 3]))

    def call(self, image: Tensor) -> Tensor:
        detail = tf.nn.depth_to_space(self.paint(leaky_relu(in_sequence(self.body, 2 * image))), SCALE)
        return resize_bilinear(image, SCALE * image.shape[1]) + 0.25 * tf.cast(detail, tf.float32)


def shipped_upscaler() -> Upscaler:
    return load_network(SHIPPED_UPSCALER, UpscaleConfig, Upscaler)[0]
