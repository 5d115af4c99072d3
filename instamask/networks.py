"""The generator and the discriminator of one direction. Images and masks are in [-1, 1]."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.backbones import Dino
from editcore.convolution import Conv, TransposedConv, UpConv
from editcore.critics import FeatureHead
from editcore.layers import Block, InstanceNorm, normal_start, rescaled, small_start
from instamask.settings import DiscriminatorConfig, GeneratorConfig, Start


class Unit(Block):
    """A convolution; instance norm unless `affine` is None; a leaky ReLU unless `slope` is None."""

    def __init__(self, conv: keras.Layer, affine: bool | None, slope: float | None) -> None:
        super().__init__()
        self.conv, self._slope = conv, slope
        self.norm = None if affine is None else InstanceNorm(conv.filters, affine=affine)

    def call(self, x: Tensor) -> Tensor:
        x = self.conv(x) if self.norm is None else self.norm(self.conv(x))
        return x if self._slope is None else tf.nn.leaky_relu(x, self._slope)


class ResidualBlock(Block):
    def __init__(self, config: GeneratorConfig, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first, self.second = (
            Unit(_conv(width, 3, config.start, dilation=reach, reflect=config.reflect), config.affine, slope)
            for reach, slope in ((dilation, config.slope), (1, None))
        )

    def call(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class Generator(Block):
    """From an image and its objects' mask to the colours and the mask of objects of the other class."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self._stride = config.stem_stride
        self.image_encoder = _encoder(config, config.image_encoder)
        self.mask_encoder = _encoder(config, config.mask_encoder)
        joined = config.image_encoder[-1] + config.mask_encoder[-1]
        self.trunk = [ResidualBlock(config, joined, dilation) for dilation in config.trunk_dilations]
        self.image_decoder = _decoder(config, config.image_decoder, 3 * config.stem_stride**2)
        self.mask_decoder = _decoder(config, config.mask_decoder, 1)
        self(*(tf.zeros([2, 8 * config.reduction, 8 * config.reduction, channels]) for channels in (3, 1)))

    def call(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Both are float32. Inside a graph, a decoder whose result goes unused costs nothing."""
        code = tf.concat([_through(self.image_encoder, image), _through(self.mask_encoder, mask)], axis=-1)
        code = _through(self.trunk, code)
        colours, logits = (
            tf.cast(_through(layers, code), tf.float32) for layers in (self.image_decoder, self.mask_decoder)
        )
        if self._stride > 1:
            colours, logits = tf.nn.depth_to_space(colours, self._stride), rescaled(logits, image.shape[1])
        return tf.tanh(colours), tf.tanh(logits - 1)  # most of a mask is background, so it starts there


class SingleStream(Block):
    """`Generator` without its mask encoder and decoder, as CycleGAN has it. Gives float32 maps before any tanh."""

    def __init__(self, config: GeneratorConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self._stride, self._skips = config.stem_stride, config.skips
        self.encoder = _encoder(config, config.image_encoder)
        self.trunk = [ResidualBlock(config, config.image_encoder[-1], reach) for reach in config.trunk_dilations]
        self.decoder = _decoder(config, config.image_decoder, outputs * config.stem_stride**2)
        self(tf.zeros([2, 8 * config.reduction, 8 * config.reduction, inputs]))

    def call(self, x: Tensor) -> Tensor:
        by_size = {}
        for layer in self.encoder:
            x = layer(x)
            by_size[x.shape[1]] = x
        x = _through(self.trunk, x)
        for doubling in self.decoder[:-1]:
            x = doubling(x)
            if self._skips:
                x = tf.concat([x, by_size[x.shape[1]]], axis=-1)
        x = tf.cast(self.decoder[-1](x), tf.float32)
        return tf.nn.depth_to_space(x, self._stride) if self._stride > 1 else x


class Verdict(NamedTuple):
    hidden: list[Tensor]
    """What feature matching compares of each hidden layer, float32 [batch, features]."""
    scores: Tensor


class PatchDiscriminator(Block):
    """An image encoder, a mask encoder if `paired`, and a head on their codes (supplementary tables 4 and 5)."""

    def __init__(self, config: DiscriminatorConfig, *, paired: bool) -> None:
        super().__init__()
        self._described = channel_means if config.matched == "channels" else _flattened
        self.image_encoder, self.mask_encoder = (
            [
                Unit(_conv(width, 4, config.start, stride=2), config.affine if place else None, 0.2)
                for place, width in enumerate(widths)
            ]
            for widths in (config.image_encoder, config.mask_encoder if paired else ())
        )
        self.head = Unit(_conv(config.head_width, config.head_kernel, config.start), config.affine, 0.2)
        self.score = _conv(1, config.head_kernel, config.start)

    def call(self, image: Tensor, mask: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
        streams, hidden = [image] if mask is None else [image, mask], []
        for units in zip(*filter(None, (self.image_encoder, self.mask_encoder)), strict=True):
            streams = [unit(x) for unit, x in zip(units, streams, strict=True)]
            hidden.append(tf.concat([self._described(x) for x in streams], axis=-1))
        joined = self.head(tf.concat(streams, axis=-1))
        return [*hidden, self._described(joined)], tf.cast(self.score(joined), tf.float32)


class Discriminator(Block):
    """Judges one class: in pixels at several scales, and in DINO's features.

    The mask goes through an `"encoder"` of its own, is one more `"channel"` of the image, or is `"unseen"`.
    With `masks_alone`, there is one more network, `on_masks`.
    """

    def __init__(
        self,
        config: DiscriminatorConfig,
        mask: Literal["encoder", "channel", "unseen"] = "encoder",
        *,
        masks_alone: bool = False,
    ) -> None:
        super().__init__()
        self._scales, self._mask = config.scales, mask
        self.on_pixels = [PatchDiscriminator(config, paired=mask == "encoder") for _ in config.scales]
        self.on_features = [FeatureHead(config.dino_width) for _ in config.dino_blocks]
        self.on_masks = PatchDiscriminator(config, paired=False) if masks_alone else None
        side = 2 ** len(config.image_encoder) * max(config.scales)
        image, blank = (tf.zeros([2, side, side, channels]) for channels in (3, 1))
        if self.on_masks:
            self.on_masks(blank)
        self(image, blank, [tf.zeros([2, 2, 2, Dino.WIDTH]) for _ in self.on_features])

    def call(self, image: Tensor, mask: Tensor, features: list[Tensor]) -> tuple[list[Verdict], list[Tensor]]:
        """A verdict for each scale, and a map of scores for each map of features."""
        streams = {"encoder": [image, mask], "channel": [tf.concat([image, mask], -1)], "unseen": [image]}[self._mask]
        verdicts = [
            Verdict(*network(*(tf.nn.avg_pool2d(x, scale, scale, "VALID") if scale > 1 else x for x in streams)))
            for scale, network in zip(self._scales, self.on_pixels, strict=True)
        ]
        if self._mask != "unseen":
            features = [tf.concat([maps, rescaled(mask, maps.shape[1])], axis=-1) for maps in features]
        return verdicts, [head(maps) for head, maps in zip(self.on_features, features, strict=True)]


class Pair(Block):
    """One network for each class, in the config's order, trained by one optimizer."""

    def __init__(self, first: keras.Layer, second: keras.Layer) -> None:
        super().__init__()
        self.of = [first, second]


def channel_means(maps: Tensor) -> Tensor:
    return tf.reduce_mean(tf.cast(maps, tf.float32), axis=[1, 2])


def _flattened(maps: Tensor) -> Tensor:
    return tf.reshape(tf.cast(maps, tf.float32), [maps.shape[0], -1])


def _kernels(start: Start) -> keras.Initializer:
    return small_start() if start == "small" else normal_start()


def _conv(width: int, kernel: int, start: Start, *, stride: int = 1, dilation: int = 1, reflect: bool = False) -> Conv:
    return Conv(width, kernel, stride, mirror=reflect, dilation_rate=dilation, kernel_initializer=_kernels(start))


def _encoder(config: GeneratorConfig, widths: Sequence[int]) -> list[keras.Layer]:
    stem = _conv(widths[0], config.stem_kernel, config.start, stride=config.stem_stride, reflect=config.reflect)
    convs = [stem, *(_conv(width, 3, config.start, stride=2) for width in widths[1:])]
    blocks = [ResidualBlock(config, widths[-1]) for _ in range(config.encoder_blocks)]
    return [Unit(conv, config.affine, config.slope) for conv in convs] + blocks


def _decoder(config: GeneratorConfig, widths: Sequence[int], channels: int) -> list[keras.Layer]:
    def doubling(width: int) -> keras.Layer:
        if config.upsampling == "nearest":
            return UpConv(width, kernel_initializer=_kernels(config.start))
        return TransposedConv(width, 3, kernel_initializer=_kernels(config.start))

    output = Unit(_conv(channels, config.output_kernel, config.start, reflect=config.reflect), None, None)
    return [*(Unit(doubling(width), config.affine, config.slope) for width in widths), output]


def _through(layers: Sequence[keras.Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x
