"""The translator's training step: both directions, and every loss of both players, from one forward pass."""

import itertools
import math
from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.pixels import composite, normalize
from editcore.imageops.resize import resize_bilinear
from editcore.nn.backbones import Dino
from editcore.nn.randomness import StatelessRng
from editcore.training.task import Batch, Losses, MovingAverage
from instamask.config import TranslateConfig
from instamask.networks.discriminators import Discriminator, PatchOutput, channel_means
from instamask.networks.generators import Pair, dilate_slightly, generator_pair
from instamask.training import losses
from instamask.training.augment import DiffAugment

Terms = dict[str, Tensor]
Masked = tuple[Tensor, Tensor]
"""Images [batch, size, size, 3] and their masks [batch, size, size, 1], in [-1, 1]."""
_GAP_DECAY = 0.9
_MASK_INPUT: dict[str, Literal["encoder", "channel", "unseen"]] = {
    "objects": "encoder",
    "photos": "encoder",
    "fourth_channel": "channel",
}


class Scenes(NamedTuple):
    """A batch of framed objects or of whole photos, each part [batch, size, size, channels] in [-1, 1]."""

    image: Tensor
    mask: Tensor
    background: Tensor
    """What new objects are composited over. For whole photos, it is the image."""

    @classmethod
    def unpack(cls, layers: Tensor) -> Scenes:
        image, mask, background = tf.split(normalize(layers), [3, 1, -1], axis=-1)
        return cls(image, mask, background if background.shape[-1] else image)


class TranslationStep:
    def __init__(self, config: TranslateConfig) -> None:
        self._config = config
        self.generators, self.adversarial = generator_pair(config), AdversarialLosses(config)

    def __call__(self, batch: Batch, random: StatelessRng) -> Losses:
        """`batch` has "source" and "partner", uint8 [batch, direction, size, size, layers]. Terms sum both ways."""
        weights = dict(self._config.loss)
        terms: Terms = defaultdict(float)
        observed: Terms = {}
        for to in (0, 1):
            source, partner = (Scenes.unpack(batch[key][:, to]) for key in ("source", "partner"))
            colours, mask, reconstruction = self._translate(to, source, partner)
            real, background = self._real(partner, source.background), source.background
            if self._config.isolated_share:
                real, background = self._isolated(partner._replace(image=real), background, random)
            fake = self._composited(colours, mask, background)
            adversarial, statistics = self.adversarial(to, (real, partner.mask), (fake, mask), random)
            observed |= statistics
            for name, value in (reconstruction | adversarial).items():
                if weights.get(name) != 0:  # what nothing uses is pruned from the graph
                    terms[name] += value
        generators = tf.add_n([weights[name] * value for name, value in terms.items() if name in weights])
        totals = {"generators": generators, "discriminators": terms["discriminators"]}
        return Losses(totals, dict(terms) | totals, observed)

    def _translate(self, to: int, source: Scenes, partner: Scenes) -> tuple[Tensor, Tensor, Terms]:
        """The generator's colours and mask, and the losses that need no discriminator."""
        generator, reverse = self.generators.of[to], self.generators.of[1 - to]
        count = source.image.shape[0]
        identity_batch = Scenes(*(part[: math.ceil(count * self._config.identity_share)] for part in partner))
        both = Scenes(*(tf.concat(parts, axis=0) for parts in zip(source, identity_batch, strict=True)))
        outputs = generator(both.image, both.mask)
        (colours, same_colours), (mask, same_mask) = (tf.split(output, [count, -1]) for output in outputs)

        image = self._composited(colours, mask, source.background)
        same_image = self._composited(same_colours, same_mask, identity_batch.background)
        cycled_colours, cycled_mask = reverse(image, mask)
        terms = {
            "cycle": losses.l1_loss(self._composited(cycled_colours, cycled_mask, source.background), source.image),
            "mask_cycle": losses.l1_loss(cycled_mask, source.mask),
            "identity": losses.l1_loss(same_image, identity_batch.image),
            "mask_identity": losses.l1_loss(same_mask, identity_batch.mask),
            # The background stands for the source: it is the same but for the class's other objects, also edited.
            "context": losses.context_loss(source.background, image, source.mask, mask),
            "partner_mask": losses.partner_mask_loss(mask, partner.mask),
            "partner_colour": losses.partner_colour_loss(colours, partner.image, partner.mask),
        }
        return colours, mask, terms

    def _composited(self, colours: Tensor, mask: Tensor, background: Tensor) -> Tensor:
        return composite(colours, background, (mask + 1) / 2) if self._config.per_object else colours

    def _real(self, partner: Scenes, background: Tensor) -> Tensor:
        """What the discriminators set against a translation. A partner is pasted over the same `background`.

        In its own scene it would teach the generator to paint scenery too, and a second body for the rest of a herd.
        """
        share = self._config.pasted_share if self._config.model == "objects" else 0
        pasted = np.diff(np.floor(share * np.arange(background.shape[0] + 1))) > 0  # spread evenly over the batch
        over = self._composited(partner.image, partner.mask, background)
        return tf.where(pasted[:, None, None, None], over, partner.image)

    def _isolated(self, partner: Scenes, backgrounds: Tensor, random: StatelessRng) -> tuple[Tensor, Tensor]:
        """The real images and the translations' backgrounds, with one random colour behind both in the last ones."""
        count = backgrounds.shape[0]
        isolated = (tf.range(count) >= count - math.ceil(count * self._config.isolated_share))[:, None, None, None]
        colour = 0.4 * random.normal([count, 1, 1, 1]) + 0.2 * random.normal([count, 1, 1, 3])
        alone = composite(partner.image, colour, (dilate_slightly(partner.mask) + 1) / 2)
        return tf.where(isolated, alone, partner.image), tf.where(isolated, colour, backgrounds)


class AdversarialLosses:
    """The discriminators of both classes, and every loss that rests on them or on DINO."""

    def __init__(self, config: TranslateConfig) -> None:
        self._config, settings = config, config.discriminator
        mask, alone = _MASK_INPUT.get(config.model, "unseen"), config.loss.mask_gan > 0
        self.discriminators = Pair(*(Discriminator(settings, mask, masks_alone=alone) for _ in config.classes))
        self._dino = Dino(settings.dino_blocks) if settings.dino_blocks else None
        blank = [tf.zeros([2, config.size, config.size, channels]) for channels in (3, 1)]
        outputs, _ = self.discriminators.of[0](*blank, [tf.zeros([2, 2, 2, Dino.WIDTH]) for _ in settings.dino_blocks])
        self.averages: dict[str, MovingAverage] = {}
        for to in (0, 1):
            self.averages[f"real_features.{to}"] = MovingAverage(self._means(outputs).shape, config.feature_decay)
            if self._dino:
                self.averages[f"dino_gap.{to}"] = MovingAverage((len(settings.dino_blocks), Dino.WIDTH), _GAP_DECAY)

    def __call__(self, to: int, real: Masked, fake: Masked, random: StatelessRng) -> tuple[Terms, Terms]:
        """The losses for class number `to`, and this batch's values for the moving averages."""
        if strength := self._config.discriminator.augmentation:
            augment = DiffAugment(random, fake[0].shape[0], self._config.size, strength)
            real, fake = augment(*real), augment(*fake)
        discriminator = self.discriminators.of[to]
        real_maps, fake_maps = (self._dino_features(image) for image, _ in (real, fake))
        real_outputs, real_scores = discriminator(*real, real_maps)
        fake_outputs, fake_scores = discriminator(*fake, fake_maps)

        pairs = {
            "gan": [self._gan_losses(r.scores, f.scores) for r, f in zip(real_outputs, fake_outputs, strict=True)],
            "dino_gan": [self._gan_losses(r, f) for r, f in zip(real_scores, fake_scores, strict=True)],
        }
        if discriminator.on_masks:
            pairs["mask_gan"] = [self._gan_losses(*(discriminator.on_masks(mask)[1] for _, mask in (real, fake)))]
        terms = {name: tf.reduce_mean([loss for _, loss in group]) for name, group in pairs.items() if group}
        terms["discriminators"] = tf.add_n([loss for loss, _ in itertools.chain(*pairs.values())])

        observed = {f"real_features.{to}": self._means(real_outputs)}
        average = self.averages[f"real_features.{to}"].including(observed[f"real_features.{to}"])
        hidden = [layer for output in fake_outputs for layer in output.hidden]
        averages = tf.split(tf.reshape(average, [-1]), [layer.shape[1] for layer in hidden])
        terms["feature_matching"] = losses.feature_matching_loss(averages, hidden) / len(fake_outputs)

        if self._dino:
            gaps = [channel_means(f) - channel_means(r) for r, f in zip(real_maps, fake_maps, strict=True)]
            gap = observed[f"dino_gap.{to}"] = tf.reduce_mean(gaps, axis=1)
            terms["dino_matching"] = losses.smoothed_gap_loss(gap, self.averages[f"dino_gap.{to}"].including(gap))
            terms["partner_features"] = losses.partner_feature_loss(fake_maps, real_maps)
        return terms, observed

    def _gan_losses(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """The discriminator's loss on these scores, and the generator's."""
        if self._config.discriminator.relativistic:
            return losses.relativistic_loss(real, fake), losses.relativistic_loss(fake, real)
        return losses.least_squares_losses(real, fake)

    def _means(self, outputs: list[PatchOutput]) -> Tensor:
        """The hidden features' batch mean: [scales, features] of channel means, or [features] of whole maps."""
        rows = [tf.reduce_mean(tf.concat(output.hidden, axis=1), axis=0) for output in outputs]
        return tf.stack(rows) if self._config.discriminator.matched == "channels" else tf.concat(rows, axis=0)

    def _dino_features(self, image: Tensor) -> list[Tensor]:
        return self._dino(resize_bilinear(image, self._config.discriminator.dino_size)) if self._dino else []
