"""The generators and the classifier that Shetty et al. published. At their widths, the counts are theirs."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear
from editcore.nn.layers import (
    Block,
    Conv,
    ConvBlock,
    InstanceNorm,
    ResidualBlock,
    fan_in_initializer,
    in_sequence,
    leaky_relu,
    normal_initializer,
)

_VGG_WIDTH = 512
SLOPE = 0.1
"""Of every leaky ReLU in the paper."""


class VggMasker(Block):
    """G_M's head. From features [batch, side, side, 512] and the image to logits [batch, side, side, classes + 1]."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        widths = (width, width // 2, width // 4)
        self.convs = [Conv(filters, kernel_initializer=fan_in_initializer()) for filters in widths]
        self.blocks = [_residual_block(filters) for filters in widths]
        self.score = Conv(classes + 1, 7, kernel_initializer=fan_in_initializer())
        self(tf.zeros([2, 2, 2, _VGG_WIDTH]), tf.zeros([2, 8, 8, 3]))

    def call(self, features: Tensor, image: Tensor) -> Tensor:
        cell = image.shape[1] // features.shape[1]
        x, small = features, tf.nn.avg_pool2d(image, cell, cell, "VALID")
        for conv, block in zip(self.convs, self.blocks, strict=True):
            x = block(leaky_relu(conv(tf.concat([x, small], axis=-1)), SLOPE))
        return 2 * tf.cast(self.score(tf.concat([x, small], axis=-1)), tf.float32)

    @staticmethod
    def masks(logits: Tensor, features: Tensor) -> Tensor:
        return tf.sigmoid(logits)


class VggClassifier(Block):
    """D_cls's head, from features [batch, side, side, 512] to logits [batch, classes].

    It serves in training alone, so its batch norms need no running statistics.
    """

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.convs = [Conv(width, use_bias=False, kernel_initializer=fan_in_initializer()) for _ in range(2)]
        self.norms = [InstanceNorm(width) for _ in self.convs]
        self.score = keras.layers.Dense(classes, use_bias=False, kernel_initializer=fan_in_initializer())
        self(tf.zeros([2, 2, 2, _VGG_WIDTH]))

    def call(self, x: Tensor) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = conv(x)
            x = tf.reshape(norm(tf.reshape(x, [1, -1, *x.shape[2:]])), x.shape)  # the batch as one instance
            x = leaky_relu(x, SLOPE)
        return tf.cast(self.score(tf.reduce_mean(x, axis=[1, 2])), tf.float32)


class Hourglass(Block):
    """An encoder, residual blocks and a decoder, with no skips. Gives images [batch, size, size, 3] in [-1, 1]."""

    def __init__(self, width: int, halvings: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.down = [_conv_block(width, 7), *(_conv_block(width << level + 1, 4, 2) for level in range(halvings))]
        self.blocks: list[keras.Layer] = [_residual_block(width << halvings, dilation) for dilation in dilations]
        self.up = [_conv_block(width << level) for level in reversed(range(halvings))]
        self.paint = Conv(3, 7, use_bias=False, kernel_initializer=normal_initializer())

    def call(self, x: Tensor) -> Tensor:
        x = in_sequence(self.down + self.blocks, x)
        for layer in self.up:
            x = layer(resize_bilinear(x, 2 * x.shape[1]))
        return tf.tanh(tf.cast(self.paint(x), tf.float32))


class PaperInpainter(Block):
    """G_I. It is called like the shipped in-painter, but reads no noise, and its holes may be soft."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__(autocast=False)
        self.size, self.body = size, Hourglass(width, 3, dilations=(1, 1, 1, 2, 4, 8))
        self(*(tf.zeros([2, 8, 8, channels]) for channels in (3, 1, 1)))

    def call(self, image: Tensor, hole: Tensor, noise: Tensor) -> Tensor:
        return self.body(tf.concat([(1 - hole) * image, hole], axis=-1))


class SingleStage(Block):
    """Figure 1b's generator, after StarGAN (Choi et al., 2018). `chosen` [batch, classes] says which to remove."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__(autocast=False)
        self.body = Hourglass(width, 2, dilations=(1,) * 6)
        self(tf.zeros([2, 4, 4, 3]), tf.zeros([2, classes]))

    def call(self, image: Tensor, chosen: Tensor) -> Tensor:
        return self.body(tf.concat([image, chosen[:, None, None] * tf.ones_like(image[..., :1])], axis=-1))


def _conv_block(width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> ConvBlock:
    conv = Conv(width, kernel, stride, dilation_rate=dilation, use_bias=False, kernel_initializer=normal_initializer())
    return ConvBlock(conv, slope=SLOPE)


def _residual_block(width: int, dilation: int = 1) -> ResidualBlock:
    return ResidualBlock(_conv_block(width, dilation=dilation), _conv_block(width, dilation=dilation))
