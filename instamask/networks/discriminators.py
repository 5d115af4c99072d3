"""The discriminator of one class. Images are [batch, size, size, 3] and masks [batch, size, size, 1], in [-1, 1]."""

from functools import partial
from typing import Literal, NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear
from editcore.nn.backbones import Dino
from editcore.nn.layers import Block, ConvBlock, FeatureHead
from instamask.networks.config import DiscriminatorConfig
from instamask.networks.generators import make_conv


class PatchOutput(NamedTuple):
    hidden: list[Tensor]
    """What feature matching compares of each hidden layer, float32 [batch, features]."""
    scores: Tensor
    """[batch, cells, cells, 1]."""


class PatchDiscriminator(Block):
    """An image encoder, a mask encoder if `paired`, and a head on their codes (supplementary tables 4 and 5)."""

    def __init__(self, config: DiscriminatorConfig, *, paired: bool) -> None:
        super().__init__()
        self._statistic = channel_means if config.matched == "channels" else _flattened
        block = partial(ConvBlock, affine=config.affine, slope=0.2)
        self.image_encoder, self.mask_encoder = (
            [block(make_conv(width, 4, config.start, stride=2), norm=place > 0) for place, width in enumerate(widths)]
            for widths in (config.image_encoder, config.mask_encoder if paired else ())
        )
        self.head = block(make_conv(config.head_width, config.head_kernel, config.start))
        self.score = make_conv(1, config.head_kernel, config.start)

    def call(self, image: Tensor, mask: Tensor | None = None) -> tuple[list[Tensor], Tensor]:
        streams, hidden = [image] if mask is None else [image, mask], []
        for layers in zip(*filter(None, (self.image_encoder, self.mask_encoder)), strict=True):
            streams = [layer(x) for layer, x in zip(layers, streams, strict=True)]
            hidden.append(tf.concat([self._statistic(x) for x in streams], axis=-1))
        joined = self.head(tf.concat(streams, axis=-1))
        return [*hidden, self._statistic(joined)], tf.cast(self.score(joined), tf.float32)


class Discriminator(Block):
    """Tells real from fake: in pixels at several scales, and in DINO's features.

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

    def call(self, image: Tensor, mask: Tensor, features: list[Tensor]) -> tuple[list[PatchOutput], list[Tensor]]:
        """An output for each scale, and scores [batch, side, side, 1] for each of DINO's maps."""
        streams = {"encoder": [image, mask], "channel": [tf.concat([image, mask], -1)], "unseen": [image]}[self._mask]
        outputs = [
            PatchOutput(*network(*(tf.nn.avg_pool2d(x, scale, scale, "VALID") if scale > 1 else x for x in streams)))
            for scale, network in zip(self._scales, self.on_pixels, strict=True)
        ]
        if self._mask != "unseen":
            features = [tf.concat([maps, resize_bilinear(mask, maps.shape[1])], axis=-1) for maps in features]
        return outputs, [head(maps) for head, maps in zip(self.on_features, features, strict=True)]


def channel_means(maps: Tensor) -> Tensor:
    return tf.reduce_mean(tf.cast(maps, tf.float32), axis=[1, 2])


def _flattened(maps: Tensor) -> Tensor:
    return tf.reshape(tf.cast(maps, tf.float32), [maps.shape[0], -1])
