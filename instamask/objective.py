"""The networks of both directions, and every loss on them, from one forward pass."""

from collections import defaultdict
from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.augment import Augmentation
from editcore.backbones import Dino
from editcore.layers import rescaled, signed
from editcore.randomness import Randomness
from editcore.task import Batch, Losses, MovingAverage
from instamask import losses
from instamask.config import TranslateConfig
from instamask.networks import Discriminator, Pair, channel_means, generator_pair

Terms = dict[str, Tensor]
_GAP_DECAY = 0.9


class Objects(NamedTuple):
    """A batch of framed objects, in [-1, 1]."""

    image: Tensor
    mask: Tensor
    background: Tensor

    @classmethod
    def unpack(cls, layers: Tensor) -> "Objects":
        return cls(*tf.split(signed(layers), [3, 1, 3], axis=-1))


class Objective:
    def __init__(self, config: TranslateConfig) -> None:
        self._config, critic = config, config.discriminator
        self.generators = generator_pair(config.generator)
        self.discriminators = Pair(Discriminator(critic), Discriminator(critic))
        self._dino = Dino(critic.dino_blocks) if critic.dino_blocks else None
        self._widths = [*map(sum, zip(critic.image_encoder, critic.mask_encoder, strict=True)), critic.head_width]
        self.averages: dict[str, MovingAverage] = {}
        for to in (0, 1):
            shape = (len(critic.scales), sum(self._widths))
            self.averages[f"real_features.{to}"] = MovingAverage(shape, config.feature_decay)
            if self._dino:
                self.averages[f"dino_gap.{to}"] = MovingAverage((len(critic.dino_blocks), Dino.WIDTH), _GAP_DECAY)

    def __call__(self, batch: Batch, step: Tensor, random: Randomness) -> Losses:
        """Each term is the sum over both directions."""
        weights = dict(self._config.loss)
        terms: Terms = defaultdict(float)
        observed: Terms = {}
        polishing = tf.logical_and(step >= self._config.schedule_steps, self._config.polish_steps > 0)
        for to in (0, 1):
            source, partner = (Objects.unpack(batch[key][:, to]) for key in ("source", "partner"))
            output, on_pixels = self._translate(to, source, partner, polishing)
            judged, statistics = self._judge(to, output, partner, random)
            observed |= statistics
            for name, value in (on_pixels | judged).items():
                if weights.get(name) != 0:  # what nothing uses is pruned from the graph
                    terms[name] += value
        generators = tf.add_n([weights[name] * value for name, value in terms.items() if name in weights])
        return Losses({"generators": generators, "discriminators": terms["discriminators"]}, dict(terms), observed)

    def _translate(self, to: int, source: Objects, partner: Objects, polishing: Tensor) -> tuple[Objects, Terms]:
        """The translated objects as the discriminator is to see them, and the losses that need no discriminator."""
        generator, reverse = self.generators.of[to], self.generators.of[1 - to]
        count = source.image.shape[0]
        kin = Objects(*(layer[: (count + 1) // 2] for layer in partner))  # half a batch is enough for the identity
        both = generator(tf.concat([source.image, kin.image], axis=0), tf.concat([source.mask, kin.mask], axis=0))
        (colours, kin_colours), (mask, kin_mask) = ((output[:count], output[count:]) for output in both)
        image = losses.composite(colours, mask, source.background)
        cycled_colours, cycled_mask = reverse(image, mask)
        moved = polishing & (tf.range(count) % 2 == 0)
        scene = tf.where(moved[:, None, None, None], partner.background, source.background)
        return Objects(losses.composite(colours, mask, scene), mask, scene), {
            "cycle": losses.l1_loss(losses.composite(cycled_colours, cycled_mask, source.background), source.image),
            "mask_cycle": losses.l1_loss(cycled_mask, source.mask),
            "identity": losses.l1_loss(losses.composite(kin_colours, kin_mask, kin.background), kin.image),
            "mask_identity": losses.l1_loss(kin_mask, kin.mask),
            # The background stands for the source: it is the same but for the source's kin, which are edited too.
            "context": losses.context_loss(source.background, image, source.mask, mask),
            "partner_mask": losses.partner_mask_loss(mask, partner.mask),
            "partner_colour": losses.partner_colour_loss(colours, partner.image, partner.mask),
        }

    def _judge(self, to: int, fake: Objects, real: Objects, random: Randomness) -> tuple[Terms, Terms]:
        """The losses that rest on the discriminator and on DINO, and this batch's values for the moving averages."""
        critic, count = self._config.discriminator, fake.image.shape[0]
        augment = Augmentation(random, count, self._config.size, critic.augmentation)
        views = [augment(objects.image, objects.mask) for objects in (real, fake)]
        real_maps, fake_maps = (self._features(image) for image, _ in views)
        real_verdicts, real_scores = self.discriminators.of[to](*views[0], real_maps)
        fake_verdicts, fake_scores = self.discriminators.of[to](*views[1], fake_maps)
        on_pixels = [(r.scores, f.scores) for r, f in zip(real_verdicts, fake_verdicts, strict=True)]
        on_features = list(zip(real_scores, fake_scores, strict=True))

        real_means = tf.stack([tf.reduce_mean(tf.concat(verdict.hidden, axis=1), axis=0) for verdict in real_verdicts])
        averages = tf.unstack(self.averages[f"real_features.{to}"].including(real_means))
        matching = [
            losses.feature_matching_loss(tf.split(average, self._widths), verdict.hidden)
            for average, verdict in zip(averages, fake_verdicts, strict=True)
        ]
        observed = {f"real_features.{to}": real_means}
        terms = {
            "discriminators": tf.add_n([losses.relativistic_loss(r, f) for r, f in on_pixels + on_features]),
            "gan": tf.reduce_mean([losses.relativistic_loss(f, r) for r, f in on_pixels]),
            "feature_matching": tf.reduce_mean(matching),
        }
        if self._dino:
            gaps = [channel_means(f) - channel_means(r) for r, f in zip(real_maps, fake_maps, strict=True)]
            gap = observed[f"dino_gap.{to}"] = tf.reduce_mean(gaps, axis=1)
            terms |= {
                "dino_gan": tf.reduce_mean([losses.relativistic_loss(f, r) for r, f in on_features]),
                "dino_matching": losses.smoothed_gap_loss(gap, self.averages[f"dino_gap.{to}"].including(gap)),
                "partner_features": losses.partner_feature_loss(fake_maps, real_maps),
            }
        return terms, observed

    def _features(self, image: Tensor) -> list[Tensor]:
        return self._dino(rescaled(image, self._config.discriminator.dino_size)) if self._dino else []
