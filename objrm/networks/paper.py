"""The generators and the classifier that Shetty et al. published. At their widths, the counts are theirs."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.convolution import Conv
from editcore.layers import Block, InstanceNorm, normal_start, rescaled, small_start

_VGG_WIDTH = 512


def leaky(x: Tensor) -> Tensor:
    return tf.nn.leaky_relu(x, 0.1)


class NormedConv(Block):
    def __init__(self, width: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = Conv(
            width, kernel, stride, dilation_rate=dilation, use_bias=False, kernel_initializer=normal_start()
        )
        self.norm = InstanceNorm(width)

    def call(self, x: Tensor) -> Tensor:
        return leaky(self.norm(self.conv(x)))


class NormedResidual(Block):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = NormedConv(width, dilation=dilation), NormedConv(width, dilation=dilation)

    def call(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class VggMasker(Block):
    """G_M's head. Gives a logit for each class, and one for no class, at each cell of the features."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        widths = (width, width // 2, width // 4)
        self.convs = [Conv(filters, kernel_initializer=small_start()) for filters in widths]
        self.blocks = [NormedResidual(filters) for filters in widths]
        self.score = Conv(classes + 1, 7, kernel_initializer=small_start())
        self(tf.zeros([2, 2, 2, _VGG_WIDTH]), tf.zeros([2, 8, 8, 3]))

    def call(self, features: Tensor, image: Tensor) -> Tensor:
        cell = image.shape[1] // features.shape[1]
        x, small = features, tf.nn.avg_pool2d(image, cell, cell, "VALID")
        for conv, block in zip(self.convs, self.blocks, strict=True):
            x = block(leaky(conv(tf.concat([x, small], axis=-1))))
        return 2 * tf.cast(self.score(tf.concat([x, small], axis=-1)), tf.float32)

    @staticmethod
    def masks(logits: Tensor, features: Tensor) -> Tensor:
        return tf.sigmoid(logits)


class VggClassifier(Block):
    """D_cls's head. It serves in training alone, so its batch norms need no running statistics."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.convs = [Conv(width, use_bias=False, kernel_initializer=small_start()) for _ in range(2)]
        self.norms = [InstanceNorm(width) for _ in self.convs]
        self.score = keras.layers.Dense(classes, use_bias=False, kernel_initializer=small_start())
        self(tf.zeros([2, 2, 2, _VGG_WIDTH]))

    def call(self, x: Tensor) -> Tensor:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = conv(x)
            x = leaky(tf.reshape(norm(tf.reshape(x, [1, -1, *x.shape[2:]])), x.shape))  # the batch as one instance
        return tf.cast(self.score(tf.reduce_mean(x, axis=[1, 2])), tf.float32)


class Hourglass(Block):
    """An encoder, residual blocks and a decoder, with no skips. Gives an image in [-1, 1]."""

    def __init__(self, width: int, halvings: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.down = [NormedConv(width, 7), *(NormedConv(width << level + 1, 4, 2) for level in range(halvings))]
        self.blocks: list[keras.Layer] = [NormedResidual(width << halvings, dilation) for dilation in dilations]
        self.up = [NormedConv(width << level) for level in reversed(range(halvings))]
        self.paint = Conv(3, 7, use_bias=False, kernel_initializer=normal_start())

    def call(self, x: Tensor) -> Tensor:
        for layer in self.down + self.blocks:
            x = layer(x)
        for layer in self.up:
            x = layer(rescaled(x, 2 * x.shape[1]))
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
    """Figure 1b's generator, after StarGAN (Choi et al., 2018). A plane for each class says which to remove."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__(autocast=False)
        self.body = Hourglass(width, 2, dilations=(1,) * 6)
        self(tf.zeros([2, 4, 4, 3]), tf.zeros([2, classes]))

    def call(self, image: Tensor, chosen: Tensor) -> Tensor:
        return self.body(tf.concat([image, chosen[:, None, None] * tf.ones_like(image[..., :1])], axis=-1))
