"""The in-painter's turn: it and the real/fake critic learn, while the mask generator is fixed."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.backbones import Vgg
from editcore.inpaint.losses import perceptual_distance
from editcore.layers import rescaled, signed
from editcore.randomness import Randomness
from editcore.task import Batch, Buffer, Due, Losses, Memory, Update
from objrm import losses
from objrm.config import RemoveConfig
from objrm.networks.critics import RealismCritic
from objrm.priors import SIDE

_LARGEST_MASK = 0.5


class Painting:
    def __init__(self, config: RemoveConfig, inpainter: keras.Layer, average: keras.Layer) -> None:
        self._config, self._inpainter = config, inpainter
        self._vgg, self._critic = Vgg(stages=5), RealismCritic(config.inpainter.critic_width, config.critic_start)
        self._buffer = Buffer((config.batch_size, SIDE, SIDE, 1))

        def generates(step: int) -> bool:
            return config.paints(step) and config.generates(step)

        self.updates = {
            "inpainter": Update(inpainter, config.inpainter.optimizer, average, config.average_decay, generates),
            "realism_critic": Update(self._critic, config.inpainter.critic_optimizer, due=config.paints),
        }
        self.memories: dict[str, Memory] = {"mask_buffer": self._buffer}

    def losses(self, batch: Batch, masks: Tensor, random: Randomness, due: Due) -> Losses:
        """Each photo is filled twice: under `masks`, the generator's, and in a hole whose content is to come back."""
        config, settings = self._config, self._config.inpainter
        image = rescaled(signed(batch["image"]), settings.size)
        found = tf.cast(rescaled(masks, SIDE) >= config.search.mask, tf.float32)
        found *= tf.cast(tf.reduce_mean(found, [1, 2], keepdims=True) < _LARGEST_MASK, tf.float32)
        holes = [self._holes_to_reconstruct(batch, random)]
        if settings.training == "alternating":
            holes.append(_hard(found, settings.size))
        fills = [losses.composite(image, h, self._inpainter(image, h, random.normal(h.shape))) for h in holes]
        scores = [self._critic(filled) for filled in fills]

        real_fake = losses.local_real_fake_loss if settings.critic == "local" else losses.global_real_fake_loss
        judged = real_fake(tf.concat([self._critic(image), *scores], 0), tf.concat([0 * holes[0], *holes], 0))
        totals, terms = {"realism_critic": judged}, {"real_fake": judged}
        if settings.gradient_penalty:
            mix = random.uniform([image.shape[0], 1, 1, 1])
            terms["real_fake_penalty"] = losses.gradient_penalty(self._critic, image, fills[-1], mix)
            totals["realism_critic"] += settings.gradient_penalty * terms["real_fake_penalty"]
        if "inpainter" not in due:
            return Losses(totals, terms, {})

        pulls = self._pulls(image, fills, scores)
        totals["inpainter"] = config.loss.total(pulls)
        return Losses(totals, terms | pulls, {"mask_buffer": found})

    def _pulls(self, image: Tensor, fills: list[Tensor], scores: list[Tensor]) -> dict[str, Tensor]:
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

    def _holes_to_reconstruct(self, batch: Batch, random: Randomness) -> Tensor:
        """Random boxes or, half the time, a mask from the buffer: an object's shape, with no object under it."""
        settings = self._config.inpainter
        boxes = _hard(tf.cast(batch["boxes"][..., None], tf.float32), settings.size)
        if not settings.buffer or settings.training != "alternating":
            return boxes
        places = tf.cast(random.uniform([boxes.shape[0]], 0, self._config.batch_size), tf.int32)
        stored = _hard(tf.gather(self._buffer.value, places), settings.size)
        usable = tf.reduce_max(stored, [1, 2], keepdims=True) > 0
        return tf.where(usable & (random.uniform(usable.shape) < 0.5), stored, boxes)


def _hard(mask: Tensor, size: int) -> Tensor:
    return tf.cast(rescaled(mask, size) > 0.5, tf.float32)
