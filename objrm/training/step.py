"""The remover's training step: the paper's two stages, which take turns, and the single stage that it argues against.

`RemovalSampler` says what a batch holds.
"""

from collections import ChainMap

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.pixels import composite, normalize
from editcore.imageops.resize import resize_bilinear
from editcore.inpaint.inpainter import NetworkInpainter
from editcore.nn.affinity import Affinity
from editcore.nn.backbones import Vgg
from editcore.nn.losses import perceptual_distance
from editcore.nn.randomness import StatelessRng
from editcore.training.task import Batch, Buffer, Due, Losses, Memory, Update
from objrm.config import RemoveConfig
from objrm.inference.editor import Editor, SingleStageEditor
from objrm.inference.remover import make_editor
from objrm.networks import make_backbone, make_classifier, make_inpaint_network, make_masker
from objrm.networks.critics import MASK_SIDE, RealismCritic, ShapeCritic
from objrm.networks.paper import SingleStage
from objrm.training import losses

_GONE = -1.0  # a target's logit at which the random holes are taken to have hidden it, so that its label is wrong
_PENALTY = 10.0
_LARGEST_MASK = 0.5


class TwoStages:
    def __init__(self, config: RemoveConfig) -> None:
        self._config = config
        inpainter = self._inpainter = make_inpaint_network(config)
        self._mask_turn = MaskGeneratorTurn(config, inpainter)
        self.updates = dict(self._mask_turn.updates)
        self.memories: dict[str, Memory] = {}
        if config.inpainter.training != "fixed":
            self._inpainter = make_inpaint_network(config)
            self._inpainter_turn = InpainterTurn(config, inpainter, self._inpainter)
            self.updates |= self._inpainter_turn.updates
            self.memories = self._inpainter_turn.memories

    def editor(self) -> Editor:
        """Of the EMA networks, as they are whenever it is used."""
        return make_editor(self._config, self._mask_turn.ema, NetworkInpainter(self._inpainter))

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        parts = [self._mask_turn.losses(batch, step, random, due)] if "classifier" in due else []
        if "realism_critic" in due:
            joint = self._config.inpainter.training == "alternating" and "classifier" not in due
            masks = of_target(self._mask_turn.masks(batch), batch["target"]) if joint else None
            parts.append(self._inpainter_turn.losses(batch, masks, random, due))
        return Losses(*(dict(ChainMap(*dicts)) for dicts in zip(*parts, strict=True)))

    def presence(self, batch: Batch) -> Tensor:
        """Scores [batch, classes] that are above 0 where an edit would remove something."""
        peaks = tf.reduce_max(self._mask_turn.masks(batch), axis=[1, 2])[:, : len(self._config.classes)]
        return peaks - self._config.search.present


class MaskGeneratorTurn:
    """The mask generator, the shape critic and the classifier learn, while the in-painter is fixed."""

    def __init__(self, config: RemoveConfig, inpainter: keras.Layer) -> None:
        self._config, self._inpainter, self._classifier = config, inpainter, ObjectClassifier(config)
        shared = config.backbone == "dino"
        self.backbone = self._classifier.backbone if shared else make_backbone(config, for_masks=True)
        self._masker, self.ema = make_masker(config), make_masker(config)
        self._critic = ShapeCritic(len(config.classes), config.prior_width, config.critic_start)
        self.updates = {
            "masker": Update(self._masker, config.optimizer, self.ema, config.average_decay, config.generator_due),
            "classifier": Update(self._classifier.head, config.classifier_optimizer, due=config.classifies),
        }
        if config.prior != "none":
            self.updates["shape_critic"] = Update(self._critic, config.prior_optimizer, due=config.removes)

    def masks(self, batch: Batch) -> Tensor:
        """The EMA generator's soft masks, [batch, side, side, classes]."""
        features, image = self._inputs(batch)
        return self.ema.masks(self.ema(features, image), features)

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        config, classifier, target = self._config, self._classifier, batch["target"]
        features, image = self._inputs(batch)
        dropped = features * random.channel_dropout(features.shape[0], features.shape[3], config.dropout)
        boxes = tf.cast(batch["boxes"][..., None], tf.float32)
        whole = dropped if config.backbone == "dino" else classifier.features(batch)
        with_holes = tf.stop_gradient(self._edited(whole, image, boxes, random))
        totals = {"classifier": classifier.loss(whole, with_holes, batch, random)}
        if {"masker", "shape_critic"}.isdisjoint(due):
            return Losses(totals, {"labels": totals["classifier"]}, {})

        logits = self._masker(dropped, image)
        mask = of_target(self._masker.masks(logits, features), target)
        terms = {"labels": totals["classifier"], "area": tf.reduce_mean(mask)}
        loss_terms = {"size": losses.size_loss(mask)}
        if config.prior != "none":
            distance, penalty, loss_terms["prior"] = self._shape_losses(mask, batch, random)
            totals["shape_critic"] = _PENALTY * penalty - distance
            terms |= {"prior_distance": distance, "prior_penalty": penalty}
        if "masker" in due:
            loss_terms["classifier"] = losses.class_loss(
                classifier.head(self._edited(whole, image, mask, random)), target
            )
            if config.loss.class_maps:
                cams = tf.stop_gradient(self._cams(features, batch["labels"], step))
                thresholds = config.class_maps
                loss_terms["class_maps"] = losses.pseudo_label_loss(
                    logits, cams, thresholds.sure, thresholds.unsure, batch["annotated"][:, None, None]
                )
            totals["masker"] = config.loss.total(loss_terms)
            terms |= loss_terms
        return Losses(totals, terms, {})

    def _shape_losses(self, mask: Tensor, batch: Batch, random: StatelessRng) -> tuple[Tensor, Tensor, Tensor]:
        """The critic's distance from the masks to the prior, its gradient penalty, and the generator's loss (eq. 5)."""

        def critic(masks: Tensor) -> Tensor:
            return self._critic(masks, batch["target"])

        shape, prior = resize_bilinear(mask, MASK_SIDE), tf.cast(batch["prior"][..., None], tf.float32)
        scores = critic(shape)
        penalty = losses.gradient_penalty(critic, prior, shape, random.uniform([shape.shape[0], 1, 1, 1]))
        return -losses.wasserstein_loss(critic(prior), scores), penalty, -tf.reduce_mean(scores)

    def _inputs(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        image = normalize(batch["image"]) if "image" in batch else None
        return tf.cast(batch["features"] if "features" in batch else self.backbone(image)[-1], tf.float32), image

    def _edited(self, features: Tensor, image: Tensor | None, mask: Tensor, random: StatelessRng) -> Tensor:
        """The classifier's features of the photos with `mask` filled."""
        config = self._config
        if config.edit == "features":  # masked patches become the mean of the rest
            mask = resize_bilinear(mask, features.shape[1])
            rest = tf.stop_gradient(1 - mask)
            total = tf.einsum("byxo,byxc->boc", rest, features)[:, None]
            return composite(total / (tf.reduce_sum(rest, [1, 2], keepdims=True) + 1e-3), features, mask)
        hole = resize_bilinear(mask, config.inpainter.size)
        if config.inpainter.network == "shipped":  # it knows only hard holes: give it all that the mask may grow into
            hole = tf.nn.max_pool2d(tf.cast(hole > 0.1, tf.float32), 5, 1, "SAME")
        painted = self._inpainter(resize_bilinear(image, config.inpainter.size), hole, random.normal(hole.shape))
        edited = composite(resize_bilinear(painted, config.size), image, resize_bilinear(mask, config.size))
        return self._classifier.extract(edited)

    def _cams(self, features: Tensor, labels: Tensor, step: Tensor) -> Tensor:
        """[batch, side, side, classes]: where the classifier, and later the generator too, sees each labelled class."""
        settings, affinity = self._config.class_maps, Affinity(features)
        cams = affinity(tf.sigmoid(self._classifier.head.patch_logits(features)), settings.spreading)
        cams /= tf.reduce_max(cams, axis=[1, 2], keepdims=True) + 1e-8
        own = affinity(tf.sigmoid(self.ema(features, None)), 2)
        share = settings.own_share * tf.cast(step >= settings.own_from, tf.float32)
        return labels[:, None, None] * (cams + share * (own - cams))


class InpainterTurn:
    """The in-painter and the real/fake critic learn, while the mask generator is fixed."""

    def __init__(self, config: RemoveConfig, inpainter: keras.Layer, ema: keras.Layer) -> None:
        self._config, self._inpainter = config, inpainter
        self._vgg, self._critic = Vgg(stages=5), RealismCritic(config.inpainter.critic_width, config.critic_start)
        self._buffer = Buffer((config.batch_size, MASK_SIDE, MASK_SIDE, 1))
        self.updates = {
            "inpainter": Update(inpainter, config.inpainter.optimizer, ema, config.average_decay, config.inpainter_due),
            "realism_critic": Update(self._critic, config.inpainter.critic_optimizer, due=config.paints),
        }
        self.memories: dict[str, Memory] = {"mask_buffer": self._buffer}

    def losses(self, batch: Batch, masks: Tensor | None, random: StatelessRng, due: Due) -> Losses:
        """Each photo is filled in a hole whose content is to come back, and again under the generator's `masks`."""
        config, settings = self._config, self._config.inpainter
        image = resize_bilinear(normalize(batch["image"]), settings.size)
        holes, observed = [self._holes_to_reconstruct(batch, random)], {}
        if masks is not None:
            found = tf.cast(resize_bilinear(masks, MASK_SIDE) >= config.search.mask, tf.float32)
            found *= tf.cast(tf.reduce_mean(found, [1, 2], keepdims=True) < _LARGEST_MASK, tf.float32)
            holes.append(_binarized(found, settings.size))
            observed["mask_buffer"] = found
        fills = [composite(self._inpainter(image, h, random.normal(h.shape)), image, h) for h in holes]
        scores = [self._critic(filled) for filled in fills]

        real_fake = losses.local_real_fake_loss if settings.critic == "local" else losses.global_real_fake_loss
        real_fake_loss = real_fake(tf.concat([self._critic(image), *scores], 0), tf.concat([0 * holes[0], *holes], 0))
        totals, terms = {"realism_critic": real_fake_loss}, {"real_fake": real_fake_loss}
        if settings.gradient_penalty:
            mix = random.uniform([image.shape[0], 1, 1, 1])
            terms["real_fake_penalty"] = losses.gradient_penalty(self._critic, image, fills[-1], mix)
            totals["realism_critic"] += settings.gradient_penalty * terms["real_fake_penalty"]
        if "inpainter" not in due:
            return Losses(totals, terms, {})

        loss_terms = self._loss_terms(image, fills, scores)
        totals["inpainter"] = config.loss.total(loss_terms)
        return Losses(totals, terms | loss_terms, observed)

    def _loss_terms(self, image: Tensor, fills: list[Tensor], scores: list[Tensor]) -> dict[str, Tensor]:
        """The terms of eq. 9. Only the first fill is compared with the photo, or the object would be painted back."""
        if self._config.inpainter.critic == "global":
            scores = [tf.reduce_mean(cells, axis=[1, 2]) for cells in scores]
        ours, theirs = self._vgg(fills[0]), self._vgg(image)
        return {
            "realism": tf.add_n([count * losses.realism_loss(cells) for count, cells in enumerate(scores, start=1)]),
            "l1": tf.reduce_mean(tf.abs(fills[0] - image)),
            "perceptual": perceptual_distance(ours, theirs),
            "style": losses.style_loss(ours[3:], theirs[3:]),
            "variation": tf.add_n([losses.variation_loss(filled) for filled in fills]),
        }

    def _holes_to_reconstruct(self, batch: Batch, random: StatelessRng) -> Tensor:
        """Random boxes or, half the time, a mask from the buffer: an object's shape, with no object under it."""
        settings = self._config.inpainter
        boxes = _binarized(tf.cast(batch["boxes"][..., None], tf.float32), settings.size)
        if not settings.buffer or settings.training != "alternating":
            return boxes
        places = tf.cast(random.uniform([boxes.shape[0]], 0, self._config.batch_size), tf.int32)
        stored = _binarized(tf.gather(self._buffer.value, places), settings.size)
        usable = tf.reduce_max(stored, [1, 2], keepdims=True) > 0
        return tf.where(usable & (random.uniform(usable.shape) < 0.5), stored, boxes)


class OneStage:
    """Figure 1b. The generator is free to change every pixel, which in the paper led to adversarial noise."""

    def __init__(self, config: RemoveConfig) -> None:
        self._config, self._classifier = config, ObjectClassifier(config)
        self._generator, ema = (SingleStage(len(config.classes), config.inpainter.width) for _ in range(2))
        self._critic = RealismCritic(config.inpainter.critic_width, config.critic_start)
        adam = config.inpainter.optimizer
        self.updates = {
            "generator": Update(self._generator, adam, ema, config.average_decay, config.generator_due),
            "classifier": Update(self._classifier.head, config.classifier_optimizer),
            "realism_critic": Update(self._critic, config.inpainter.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}

    def editor(self) -> SingleStageEditor:
        return SingleStageEditor(self._config, self.updates["generator"].ema)

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        config, classifier, photo = self._config, self._classifier, normalize(batch["image"])
        boxes = resize_bilinear(tf.cast(batch["boxes"][..., None], tf.float32), config.size)
        labels = classifier.loss(classifier.features(batch), classifier.extract(photo * (1 - boxes)), batch, random)
        image = resize_bilinear(photo, config.inpainter.size)
        edited = self._generator(image, tf.one_hot(batch["target"], len(config.classes)))
        scores = self._critic(edited)
        real_fake_loss = losses.realism_loss(self._critic(image)) + losses.realism_loss(-scores)
        totals, terms = (
            {"classifier": labels, "realism_critic": real_fake_loss},
            {"labels": labels, "real_fake": real_fake_loss},
        )
        if "generator" in due:
            logits = classifier.head(classifier.extract(resize_bilinear(edited, config.size)))
            loss_terms = {
                "classifier": losses.class_loss(logits, batch["target"]),
                "realism": losses.realism_loss(scores),
                "l1": tf.reduce_mean(tf.abs(edited - image)),
            }
            totals["generator"], terms = config.loss.total(loss_terms), terms | loss_terms
        return Losses(totals, terms, {})

    def presence(self, batch: Batch) -> Tensor:
        return self._classifier.head(self._classifier.features(batch))


class ObjectClassifier:
    """D_cls. It is no adversary: it learns from labels, on photos with and without random holes."""

    def __init__(self, config: RemoveConfig) -> None:
        self._config, self.head = config, make_classifier(config)
        self.backbone = make_backbone(config, for_masks=False)

    def extract(self, image: Tensor) -> Tensor:
        return tf.cast(self.backbone(image)[-1], tf.float32)

    def features(self, batch: Batch) -> Tensor:
        """Of the unedited photos."""
        if "features" in batch:
            return tf.cast(batch["features"], tf.float32)
        return self.extract(normalize(batch["image"]))

    def loss(self, features: Tensor, with_holes: Tensor, batch: Batch, random: StatelessRng) -> Tensor:
        """From the features of each photo as it is, and with the batch's random boxes filled."""
        labels = batch["labels"] * random.uniform(batch["labels"].shape, 0.95, 1.0)
        whole, holed = self.head(features), self.head(with_holes)
        weight = tf.where(losses.target_logits(holed, batch["target"]) > _GONE, self._config.classifier_holes, 0.0)
        on_whole, on_holed = (losses.label_loss(logits, labels, batch["annotated"]) for logits in (whole, holed))
        entropy = tf.reduce_mean(on_whole + weight * on_holed)
        return entropy + self._config.classifier_l2 * tf.add_n([tf.nn.l2_loss(w) for w in self.head.trainable_weights])


def of_target(masks: Tensor, target: Tensor) -> Tensor:
    """Each photo's mask of its target class, [batch, side, side, 1]."""
    return tf.reduce_sum(masks * tf.one_hot(target, masks.shape[3])[:, None, None], axis=-1, keepdims=True)


def _binarized(mask: Tensor, size: int) -> Tensor:
    return tf.cast(resize_bilinear(mask, size) > 0.5, tf.float32)
