"""The generator of each `model`.

All map images [batch, size, size, 3] and masks [batch, size, size, 1] to the same, in [-1, 1] and in float32.
"""

from collections.abc import Sequence
from typing import ClassVar

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.pixels import composite
from editcore.imageops.resize import resize_bilinear
from editcore.nn.layers import (
    Block,
    Conv,
    ConvBlock,
    ResidualBlock,
    TransposedConv,
    UpConv,
    fan_in_initializer,
    in_sequence,
    normal_initializer,
)
from instamask.config import TranslateConfig
from instamask.networks.config import GeneratorConfig, Initializer


class Generator(Block):
    """From an image and its objects' mask to the colours and the mask of objects of the other class."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self._stride = config.stem_stride
        self.image_encoder = _encoder(config, config.image_encoder)
        self.mask_encoder = _encoder(config, config.mask_encoder)
        joined = config.image_encoder[-1] + config.mask_encoder[-1]
        self.trunk = [_residual_block(config, joined, dilation) for dilation in config.trunk_dilations]
        self.image_decoder = _decoder(config, config.image_decoder, 3 * config.stem_stride**2)
        self.mask_decoder = _decoder(config, config.mask_decoder, 1)
        self(*(tf.zeros([2, 8 * config.reduction, 8 * config.reduction, channels]) for channels in (3, 1)))

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Inside a graph, a decoder whose result goes unused costs nothing."""
        code = tf.concat([in_sequence(self.image_encoder, image), in_sequence(self.mask_encoder, mask)], axis=-1)
        code = in_sequence(self.trunk, code)
        colours, logits = (
            tf.cast(in_sequence(layers, code), tf.float32) for layers in (self.image_decoder, self.mask_decoder)
        )
        if self._stride > 1:
            colours, logits = tf.nn.depth_to_space(colours, self._stride), resize_bilinear(logits, image.shape[1])
        return tf.tanh(colours), tf.tanh(logits - 1)  # most of a mask is background, so it starts there


class SingleStream(Block):
    """`Generator` without its mask encoder and decoder, as CycleGAN has it. Gives float32 maps before any tanh."""

    def __init__(self, config: GeneratorConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self._stride, self._skips = config.stem_stride, config.skips
        self.encoder = _encoder(config, config.image_encoder)
        self.trunk = [_residual_block(config, config.image_encoder[-1], reach) for reach in config.trunk_dilations]
        self.decoder = _decoder(config, config.image_decoder, outputs * config.stem_stride**2)
        self(tf.zeros([2, 8 * config.reduction, 8 * config.reduction, inputs]))

    def call(self, x: Tensor) -> Tensor:
        by_size = {}
        for layer in self.encoder:
            x = layer(x)
            by_size[x.shape[1]] = x
        x = in_sequence(self.trunk, x)
        for doubling in self.decoder[:-1]:
            x = doubling(x)
            if self._skips:
                x = tf.concat([x, by_size[x.shape[1]]], axis=-1)
        x = tf.cast(self.decoder[-1](x), tf.float32)
        return tf.nn.depth_to_space(x, self._stride) if self._stride > 1 else x


class Variant(Block):
    """One encoder and one decoder, with this many channels in and out."""

    CHANNELS: ClassVar[tuple[int, int]]

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__(autocast=False)
        self.network, self._config = SingleStream(config, *self.CHANNELS), config


class Texture(Variant):
    """New colours in the old outline."""

    CHANNELS = 4, 3

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return tf.tanh(self.network(tf.concat([image, mask], axis=-1))), dilate_slightly(mask)


class CycleGan(Variant):
    """Reads no mask, and marks everything as changed. With skips it draws a change to the image, not the image."""

    CHANNELS = 3, 3

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        drawn = self.network(image)
        return image + drawn / 2 if self._config.skips else tf.tanh(drawn), tf.ones_like(mask)


class FourthChannel(Variant):
    """CycleGAN on the image and its mask together (Gokaslan, section 6.1)."""

    CHANNELS = 4, 4

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return tuple(tf.split(tf.tanh(self.network(tf.concat([image, mask], axis=-1))), [3, 1], axis=-1))


class Attention(Variant):
    """Reads no mask, but draws one of its own and changes the image only there (Gokaslan, section 6.1)."""

    CHANNELS = 3, 4

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        colours, attention = tf.split(tf.tanh(self.network(image)), [3, 1], axis=-1)
        return composite(colours, image, (attention + 1) / 2), attention


_GENERATORS = {"texture": Texture, "cyclegan": CycleGan, "fourth_channel": FourthChannel, "attention": Attention}


class Pair(Block):
    """One network for each class, in the config's order, trained by one optimizer."""

    def __init__(self, first: keras.Layer, second: keras.Layer) -> None:
        super().__init__()
        self.of = [first, second]


def generator_pair(config: TranslateConfig) -> Pair:
    """`of[n]` makes class n."""
    kind = _GENERATORS.get(config.model, Generator)
    return Pair(kind(config.generator), kind(config.generator))


def dilate_slightly(mask: Tensor) -> Tensor:
    """A little wider, so that no rim of the old coat stays."""
    return tf.nn.max_pool2d(mask, 3, 1, "SAME")


def make_conv(
    width: int, kernel: int, start: Initializer, *, stride: int = 1, dilation: int = 1, reflect: bool = False
) -> Conv:
    return Conv(width, kernel, stride, mirror=reflect, dilation_rate=dilation, kernel_initializer=_initializer(start))


def _initializer(start: Initializer) -> keras.Initializer:
    return fan_in_initializer() if start == "small" else normal_initializer()


def _encoder(config: GeneratorConfig, widths: Sequence[int]) -> list[keras.Layer]:
    stem = make_conv(widths[0], config.stem_kernel, config.start, stride=config.stem_stride, reflect=config.reflect)
    convs = [stem, *(make_conv(width, 3, config.start, stride=2) for width in widths[1:])]
    blocks = [_residual_block(config, widths[-1]) for _ in range(config.encoder_blocks)]
    return [ConvBlock(conv, affine=config.affine, slope=config.slope) for conv in convs] + blocks


def _decoder(config: GeneratorConfig, widths: Sequence[int], channels: int) -> list[keras.Layer]:
    def doubling(width: int) -> keras.Layer:
        if config.upsampling == "nearest":
            return UpConv(width, kernel_initializer=_initializer(config.start))
        return TransposedConv(width, 3, kernel_initializer=_initializer(config.start))

    output = ConvBlock(make_conv(channels, config.output_kernel, config.start, reflect=config.reflect), norm=False)
    return [*(ConvBlock(doubling(width), affine=config.affine, slope=config.slope) for width in widths), output]


def _residual_block(config: GeneratorConfig, width: int, dilation: int = 1) -> ResidualBlock:
    first, second = (make_conv(width, 3, config.start, dilation=step, reflect=config.reflect) for step in (dilation, 1))
    return ResidualBlock(
        ConvBlock(first, affine=config.affine, slope=config.slope), ConvBlock(second, affine=config.affine)
    )
