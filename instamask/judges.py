"""The discriminators of both directions, and every loss that rests on them or on DINO."""

import itertools
from typing import Literal

import tensorflow as tf
from tensorflow import Tensor

from editcore.augment import Augmentation
from editcore.backbones import Dino
from editcore.layers import rescaled
from editcore.randomness import Randomness
from editcore.task import MovingAverage
from instamask import losses
from instamask.config import TranslateConfig
from instamask.networks import Discriminator, Pair, Verdict, channel_means

Terms = dict[str, Tensor]
Shown = tuple[Tensor, Tensor]
"""A batch of images, and their masks."""

_GAP_DECAY = 0.9
_MASKS: dict[str, Literal["encoder", "channel", "unseen"]] = {
    "objects": "encoder",
    "photos": "encoder",
    "fourth_channel": "channel",
}


class Judges:
    def __init__(self, config: TranslateConfig) -> None:
        self._config, critic = config, config.discriminator
        mask, alone = _MASKS.get(config.model, "unseen"), config.loss.mask_gan > 0
        self.discriminators = Pair(*(Discriminator(critic, mask, masks_alone=alone) for _ in config.classes))
        self._dino = Dino(critic.dino_blocks) if critic.dino_blocks else None
        blank = [tf.zeros([2, config.size, config.size, channels]) for channels in (3, 1)]
        verdicts, _ = self.discriminators.of[0](*blank, [tf.zeros([2, 2, 2, Dino.WIDTH]) for _ in critic.dino_blocks])
        self.averages: dict[str, MovingAverage] = {}
        for to in (0, 1):
            self.averages[f"real_features.{to}"] = MovingAverage(self._means(verdicts).shape, config.feature_decay)
            if self._dino:
                self.averages[f"dino_gap.{to}"] = MovingAverage((len(critic.dino_blocks), Dino.WIDTH), _GAP_DECAY)

    def __call__(self, to: int, real: Shown, fake: Shown, random: Randomness) -> tuple[Terms, Terms]:
        """The losses for class number `to`, and this batch's values for the moving averages."""
        if strength := self._config.discriminator.augmentation:
            augment = Augmentation(random, fake[0].shape[0], self._config.size, strength)
            real, fake = augment(*real), augment(*fake)
        discriminator = self.discriminators.of[to]
        real_maps, fake_maps = (self._features(image) for image, _ in (real, fake))
        real_verdicts, real_scores = discriminator(*real, real_maps)
        fake_verdicts, fake_scores = discriminator(*fake, fake_maps)
        games = {
            "gan": [self._game(r.scores, f.scores) for r, f in zip(real_verdicts, fake_verdicts, strict=True)],
            "dino_gan": [self._game(r, f) for r, f in zip(real_scores, fake_scores, strict=True)],
        }
        if discriminator.on_masks:
            games["mask_gan"] = [self._game(*(discriminator.on_masks(mask)[1] for _, mask in (real, fake)))]
        terms = {name: tf.reduce_mean([loss for _, loss in group]) for name, group in games.items() if group}
        terms["discriminators"] = tf.add_n([loss for loss, _ in itertools.chain(*games.values())])

        observed = {f"real_features.{to}": self._means(real_verdicts)}
        average = self.averages[f"real_features.{to}"].including(observed[f"real_features.{to}"])
        hidden = [layer for verdict in fake_verdicts for layer in verdict.hidden]
        averages = tf.split(tf.reshape(average, [-1]), [layer.shape[1] for layer in hidden])
        terms["feature_matching"] = losses.feature_matching_loss(averages, hidden) / len(fake_verdicts)
        if self._dino:
            gaps = [channel_means(f) - channel_means(r) for r, f in zip(real_maps, fake_maps, strict=True)]
            gap = observed[f"dino_gap.{to}"] = tf.reduce_mean(gaps, axis=1)
            terms["dino_matching"] = losses.smoothed_gap_loss(gap, self.averages[f"dino_gap.{to}"].including(gap))
            terms["partner_features"] = losses.partner_feature_loss(fake_maps, real_maps)
        return terms, observed

    def _game(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """The discriminator's loss on these scores, and the generator's."""
        if self._config.discriminator.relativistic:
            return losses.relativistic_loss(real, fake), losses.relativistic_loss(fake, real)
        return losses.least_squares_losses(real, fake)

    def _means(self, verdicts: list[Verdict]) -> Tensor:
        """All hidden features, averaged over the batch: in a row for each scale, where the scales' rows are alike."""
        rows = [tf.reduce_mean(tf.concat(verdict.hidden, axis=1), axis=0) for verdict in verdicts]
        return tf.stack(rows) if self._config.discriminator.matched == "channels" else tf.concat(rows, axis=0)

    def _features(self, image: Tensor) -> list[Tensor]:
        return self._dino(rescaled(image, self._config.discriminator.dino_size)) if self._dino else []
