"""The two ways to train a remover: the paper's two stages, and the single stage that it argues against."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.inpaint.filler import Filler
from editcore.layers import rescaled, signed
from editcore.randomness import Randomness
from editcore.task import Batch, Due, Losses, Memory, Update
from objrm import losses
from objrm.classifying import Classifying
from objrm.config import RemoveConfig
from objrm.editor import Editor, SingleStageEditor
from objrm.finder import Finder
from objrm.masking import Masking, of_target
from objrm.networks import make_inpainter
from objrm.networks.critics import RealismCritic
from objrm.networks.paper import SingleStage
from objrm.painting import Painting


class TwoStages:
    def __init__(self, config: RemoveConfig) -> None:
        self._config = config
        inpainter = average = make_inpainter(config)
        self._masking = Masking(config, inpainter)
        self.updates = dict(self._masking.updates)
        self.memories: dict[str, Memory] = {}
        if config.inpainter.training != "fixed":
            self._painting = Painting(config, inpainter, average := make_inpainter(config))
            self.updates |= self._painting.updates
            self.memories = self._painting.memories
        self.editor = Editor(Finder(config, self._masking.backbone, self._masking.average), Filler(average))

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        if "classifier" in due:
            return self._masking.losses(batch, step, random, due)
        return self._painting.losses(batch, of_target(self._masking.masks(batch), batch["target"]), random, due)

    def presence(self, batch: Batch) -> Tensor:
        """For each class, a score that is above 0 where an edit would remove something."""
        peaks = tf.reduce_max(self._masking.masks(batch), axis=[1, 2])[:, : len(self._config.classes)]
        return peaks - self._config.search.present


class OneStage:
    """Figure 1b. The generator is free to change every pixel, which in the paper led to adversarial noise."""

    def __init__(self, config: RemoveConfig) -> None:
        self._config, self._classifying = config, Classifying(config)
        self._generator, average = (SingleStage(len(config.classes), config.inpainter.width) for _ in range(2))
        self._critic = RealismCritic(config.inpainter.critic_width, config.critic_start)
        adam = config.inpainter.optimizer
        self.updates = {
            "generator": Update(self._generator, adam, average, config.average_decay, config.generates),
            "classifier": Update(self._classifying.head, config.classifier_optimizer),
            "realism_critic": Update(self._critic, config.inpainter.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}
        self.editor = SingleStageEditor(config, average)

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        config, classifying, photo = self._config, self._classifying, signed(batch["image"])
        boxes = rescaled(tf.cast(batch["boxes"][..., None], tf.float32), config.size)
        labels = classifying.loss(classifying.features(batch), classifying.describe(photo * (1 - boxes)), batch, random)
        image = rescaled(photo, config.inpainter.size)
        edited = self._generator(image, tf.one_hot(batch["target"], len(config.classes)))
        scores = self._critic(edited)
        judged = losses.realism_loss(self._critic(image)) + losses.realism_loss(-scores)
        totals, terms = {"classifier": labels, "realism_critic": judged}, {"labels": labels, "real_fake": judged}
        if "generator" in due:
            logits = classifying.head(classifying.describe(rescaled(edited, config.size)))
            pulls = {
                "classifier": losses.class_loss(logits, batch["target"]),
                "realism": losses.realism_loss(scores),
                "l1": tf.reduce_mean(tf.abs(edited - image)),
            }
            totals["generator"], terms = config.loss.total(pulls), terms | pulls
        return Losses(totals, terms, {})

    def presence(self, batch: Batch) -> Tensor:
        return self._classifying.head(self._classifying.features(batch))
