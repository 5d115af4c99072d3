"""The remover's step when there are masks: the mask generator learns from them, with no classifier and no critic."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.randomness import StatelessRng
from editcore.training.task import Batch, Due, Losses, Memory, Update
from objrm.config import RemoveConfig
from objrm.inference.editor import Editor
from objrm.inference.remover import make_editor
from objrm.networks import make_masker
from objrm.training import losses

_EMPHASIS = 6.0  # how much more a patch counts when it is a whole object


class Supervised:
    def __init__(self, config: RemoveConfig) -> None:
        self._config, self._masker, self.ema = config, make_masker(config), make_masker(config)
        self.updates = {"masker": Update(self._masker, config.optimizer, self.ema, config.average_decay)}
        self.memories: dict[str, Memory] = {}

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        """A class that a photo shows and has no masks of is left out there."""
        features = tf.cast(batch["features"], tf.float32)
        dropped = features * random.channel_dropout(features.shape[0], features.shape[3], self._config.dropout)
        logits, known = self._masker(dropped, None), batch["annotated"] * (1 - batch["labels"]) + batch["masked"]
        weights = known[:, None, None] * (1 + _EMPHASIS * batch["emphasis"])
        terms = {
            "masks": losses.mask_loss(logits, batch["masks"], weights),
            "dice": losses.dice_loss(logits, batch["masks"], batch["masked"]),
        }
        return Losses({"masker": terms["masks"] + 0.5 * terms["dice"]}, terms, {})

    def presence(self, batch: Batch) -> Tensor:
        """Scores [batch, classes] that are above 0 where an edit may remove something."""
        logits = self.ema(tf.cast(batch["features"], tf.float32), None)
        return tf.sigmoid(tf.reduce_max(logits, axis=[1, 2])) - self._config.search.threshold

    def editor(self) -> Editor:
        return make_editor(self._config, self.ema)
