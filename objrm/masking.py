"""The mask generator's turn: it, the shape critic and the classifier learn, while the in-painter is fixed."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.affinity import Affinity
from editcore.layers import rescaled, signed
from editcore.randomness import Randomness
from editcore.task import Batch, Due, Losses, Update
from objrm import losses
from objrm.classifying import Classifying
from objrm.config import RemoveConfig
from objrm.networks import make_backbone, make_masker
from objrm.networks.critics import ShapeCritic
from objrm.priors import SIDE

_PENALTY = 10.0


class Masking:
    def __init__(self, config: RemoveConfig, inpainter: keras.Layer) -> None:
        self._config, self._inpainter, self._classifying = config, inpainter, Classifying(config)
        shared = config.backbone == "dino"
        self.backbone = self._classifying.backbone if shared else make_backbone(config, for_masks=True)
        self._masker, self.average = make_masker(config), make_masker(config)
        self._critic = ShapeCritic(len(config.classes), config.prior_width, config.critic_start)

        def on_turn(step: int) -> bool:
            return not config.paints(step)

        def generates(step: int) -> bool:
            return on_turn(step) and config.generates(step)

        self.updates = {
            "masker": Update(self._masker, config.optimizer, self.average, config.average_decay, generates),
            "classifier": Update(self._classifying.head, config.classifier_optimizer, due=on_turn),
        }
        if config.prior != "none":
            self.updates["shape_critic"] = Update(self._critic, config.prior_optimizer, due=on_turn)

    def masks(self, batch: Batch) -> Tensor:
        """The averaged generator's soft masks of every class."""
        features, image = self._inputs(batch)
        return self.average.masks(self.average(features, image), features)

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        config, classifying, target = self._config, self._classifying, batch["target"]
        features, image = self._inputs(batch)
        dropped = features * random.channel_dropout(features.shape[0], features.shape[3], config.dropout)
        boxes = tf.cast(batch["boxes"][..., None], tf.float32)
        whole = dropped if config.backbone == "dino" else classifying.features(batch)
        with_holes = tf.stop_gradient(self._edited(whole, image, boxes, random))
        totals = {"classifier": classifying.loss(whole, with_holes, batch, random)}

        logits = self._masker(dropped, image)
        mask = of_target(self._masker.masks(logits, features), target)
        terms = {"labels": totals["classifier"], "area": tf.reduce_mean(mask)}
        pulls = {"size": losses.size_loss(mask)}
        if config.prior != "none":
            distance, penalty, pulls["prior"] = self._shape_losses(mask, batch, random)
            totals["shape_critic"] = _PENALTY * penalty - distance
            terms |= {"prior_distance": distance, "prior_penalty": penalty}
        if "masker" in due:
            pulls["classifier"] = losses.class_loss(classifying.head(self._edited(whole, image, mask, random)), target)
            if config.loss.class_maps:
                maps = tf.stop_gradient(self._class_maps(features, batch["labels"], step))
                levels = config.class_maps
                pulls["class_maps"] = losses.class_map_loss(logits, maps, levels.sure, levels.unsure)
            totals["masker"] = config.loss.total(pulls)
            terms |= pulls
        return Losses(totals, terms, {})

    def _shape_losses(self, mask: Tensor, batch: Batch, random: Randomness) -> tuple[Tensor, Tensor, Tensor]:
        """The critic's distance from the masks to the prior, its gradient penalty, and the generator's loss (eq. 5)."""

        def critic(masks: Tensor) -> Tensor:
            return self._critic(masks, batch["target"])

        shape, prior = rescaled(mask, SIDE), tf.cast(batch["prior"][..., None], tf.float32)
        scores = critic(shape)
        penalty = losses.gradient_penalty(critic, prior, shape, random.uniform([shape.shape[0], 1, 1, 1]))
        return -losses.wasserstein_loss(critic(prior), scores), penalty, -tf.reduce_mean(scores)

    def _inputs(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        image = signed(batch["image"]) if "image" in batch else None
        return tf.cast(batch["features"] if "features" in batch else self.backbone(image)[-1], tf.float32), image

    def _edited(self, features: Tensor, image: Tensor | None, mask: Tensor, random: Randomness) -> Tensor:
        """The classifier's features of the photos with `mask` filled."""
        config = self._config
        if config.edit == "features":  # masked patches become the mean of the rest
            mask = rescaled(mask, features.shape[1])
            rest = tf.stop_gradient(1 - mask)
            total = tf.einsum("byxo,byxc->boc", rest, features)[:, None]
            return losses.composite(features, mask, total / (tf.reduce_sum(rest, [1, 2], keepdims=True) + 1e-3))
        hole = rescaled(mask, config.inpainter.size)
        if config.inpainter.network == "shipped":  # it knows only hard holes: give it all that the mask may grow into
            hole = tf.nn.max_pool2d(tf.cast(hole > 0.1, tf.float32), 5, 1, "SAME")
        painted = self._inpainter(rescaled(image, config.inpainter.size), hole, random.normal(hole.shape))
        edited = losses.composite(image, rescaled(mask, config.size), rescaled(painted, config.size))
        return self._classifying.describe(edited)

    def _class_maps(self, features: Tensor, labels: Tensor, step: Tensor) -> Tensor:
        """Where the classifier, and later the generator too, sees each class that the photo is labelled with."""
        settings, spread = self._config.class_maps, Affinity(features)
        maps = spread(tf.sigmoid(self._classifying.head.patch_logits(features)), settings.spreading)
        maps /= tf.reduce_max(maps, axis=[1, 2], keepdims=True) + 1e-8
        own = spread(tf.sigmoid(self.average(features, None)), 2)
        share = settings.own_share * tf.cast(step >= settings.own_from, tf.float32)
        return labels[:, None, None] * (maps + share * (own - maps))


def of_target(masks: Tensor, target: Tensor) -> Tensor:
    """Each photo's mask of its target class."""
    return tf.reduce_sum(masks * tf.one_hot(target, masks.shape[3])[:, None, None], axis=-1, keepdims=True)
