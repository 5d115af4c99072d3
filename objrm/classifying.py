"""The object classifier D_cls. It is no adversary: it learns from labels, on photos with and without random holes."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import signed
from editcore.randomness import Randomness
from editcore.task import Batch
from objrm import losses
from objrm.config import RemoveConfig
from objrm.networks import make_backbone, make_classifier

_GONE = -1.0  # a target's logit at which the random holes are taken to have hidden it, so that its label is wrong


class Classifying:
    def __init__(self, config: RemoveConfig) -> None:
        self._config, self.head = config, make_classifier(config)
        self.backbone = make_backbone(config, for_masks=False)

    def describe(self, image: Tensor) -> Tensor:
        return tf.cast(self.backbone(image)[-1], tf.float32)

    def features(self, batch: Batch) -> Tensor:
        """Of the unedited photos."""
        if "features" in batch:
            return tf.cast(batch["features"], tf.float32)
        return self.describe(signed(batch["image"]))

    def loss(self, features: Tensor, with_holes: Tensor, batch: Batch, random: Randomness) -> Tensor:
        """From the features of each photo as it is, and with the batch's random boxes filled."""
        labels = batch["labels"] * random.uniform(batch["labels"].shape, 0.95, 1.0)
        whole, holed = self.head(features), self.head(with_holes)
        weight = tf.where(losses.target_logits(holed, batch["target"]) > _GONE, self._config.classifier_holes, 0.0)
        entropy = tf.reduce_mean(losses.label_loss(whole, labels) + weight * losses.label_loss(holed, labels))
        return entropy + self._config.classifier_l2 * tf.add_n([tf.nn.l2_loss(w) for w in self.head.trainable_weights])
