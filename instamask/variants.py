"""The generator of each `model`. All map an image and a mask to an image and a mask, in [-1, 1]."""

from typing import ClassVar

import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import Block
from instamask.config import TranslateConfig
from instamask.losses import composite
from instamask.networks import Generator, Pair, SingleStream
from instamask.settings import GeneratorConfig


def loosened(mask: Tensor) -> Tensor:
    """A little wider, so that no rim of the old coat stays."""
    return tf.nn.max_pool2d(mask, 3, 1, "SAME")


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
        return tf.tanh(self.network(tf.concat([image, mask], axis=-1))), loosened(mask)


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
        return composite(colours, attention, image), attention


_GENERATORS = {"texture": Texture, "cyclegan": CycleGan, "fourth_channel": FourthChannel, "attention": Attention}


def generator_pair(config: TranslateConfig) -> Pair:
    """`of[n]` makes class n."""
    kind = _GENERATORS.get(config.model, Generator)
    return Pair(kind(config.generator), kind(config.generator))
