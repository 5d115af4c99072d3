"""The networks of both directions, and every loss on them, from one forward pass."""

import math
from collections import defaultdict
from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import signed
from editcore.randomness import Randomness
from editcore.task import Batch, Losses
from instamask import losses
from instamask.config import TranslateConfig
from instamask.judges import Judges, Shown, Terms
from instamask.variants import generator_pair


class Scenes(NamedTuple):
    """A batch of framed objects or of whole photos, in [-1, 1]."""

    image: Tensor
    mask: Tensor
    background: Tensor
    """What new objects are painted over. For whole photos, it is the image."""

    @classmethod
    def unpack(cls, layers: Tensor) -> "Scenes":
        image, mask, background = tf.split(signed(layers), [3, 1, -1], axis=-1)
        return cls(image, mask, background if background.shape[-1] else image)


class Objective:
    def __init__(self, config: TranslateConfig) -> None:
        self._config = config
        self.generators, self.judges = generator_pair(config), Judges(config)

    def __call__(self, batch: Batch, step: Tensor, random: Randomness) -> Losses:
        """Each term is the sum over both directions."""
        weights = dict(self._config.loss)
        terms: Terms = defaultdict(float)
        observed: Terms = {}
        for to in (0, 1):
            source, partner = (Scenes.unpack(batch[key][:, to]) for key in ("source", "partner"))
            colours, mask, on_pixels = self._translate(to, source, partner)
            judged, statistics = self.judges(to, *self._shown(colours, mask, source, partner, step), random)
            observed |= statistics
            for name, value in (on_pixels | judged).items():
                if weights.get(name) != 0:  # what nothing uses is pruned from the graph
                    terms[name] += value
        generators = tf.add_n([weights[name] * value for name, value in terms.items() if name in weights])
        totals = {"generators": generators, "discriminators": terms["discriminators"]}
        return Losses(totals, dict(terms) | totals, observed)

    def _translate(self, to: int, source: Scenes, partner: Scenes) -> tuple[Tensor, Tensor, Terms]:
        """The generator's colours and mask, and the losses that need no discriminator."""
        generator, reverse = self.generators.of[to], self.generators.of[1 - to]
        count = source.image.shape[0]
        kin = Scenes(*(layer[: math.ceil(count * self._config.identity_share)] for layer in partner))
        both = generator(tf.concat([source.image, kin.image], axis=0), tf.concat([source.mask, kin.mask], axis=0))
        (colours, kin_colours), (mask, kin_mask) = (tf.split(output, [count, -1]) for output in both)
        image = self._painted(colours, mask, source.background)
        cycled_colours, cycled_mask = reverse(image, mask)
        terms = {
            "cycle": losses.l1_loss(self._painted(cycled_colours, cycled_mask, source.background), source.image),
            "mask_cycle": losses.l1_loss(cycled_mask, source.mask),
            "identity": losses.l1_loss(self._painted(kin_colours, kin_mask, kin.background), kin.image),
            "mask_identity": losses.l1_loss(kin_mask, kin.mask),
            # The background stands for the source: it is the same but for the source's kin, which are edited too.
            "context": losses.context_loss(source.background, image, source.mask, mask),
            "partner_mask": losses.partner_mask_loss(mask, partner.mask),
            "partner_colour": losses.partner_colour_loss(colours, partner.image, partner.mask),
        }
        return colours, mask, terms

    def _painted(self, colours: Tensor, mask: Tensor, background: Tensor) -> Tensor:
        return losses.composite(colours, mask, background) if self._config.per_object else colours

    def _shown(self, colours: Tensor, mask: Tensor, source: Scenes, real: Scenes, step: Tensor) -> tuple[Shown, Shown]:
        """The real and the translated batch, as the discriminators are to see them."""
        config = self._config
        polishing = tf.logical_and(step >= config.schedule_steps, config.polish_steps > 0)
        moved = polishing & (tf.range(colours.shape[0]) % 2 == 0)
        scene = tf.where(moved[:, None, None, None], real.background, source.background)
        return (real.image, real.mask), (self._painted(colours, mask, scene), mask)
