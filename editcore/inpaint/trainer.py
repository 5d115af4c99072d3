"""`--task inpaint`: reconstruct random holes, against one discriminator on pixels and one on DINO's features."""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sampler
from data_prep.sheets import contact_sheet
from editcore.backbones import Dino, Vgg
from editcore.convolution import Conv
from editcore.critics import FeatureHead
from editcore.inpaint.config import InpaintConfig
from editcore.inpaint.losses import balanced, hole_error, local_critic_loss, perceptual_distance
from editcore.inpaint.network import InpaintNetwork
from editcore.inpaint.samples import HoleSampler
from editcore.layers import Block, leaky, rescaled, signed, to_pixels
from editcore.randomness import Randomness
from editcore.run import Run
from editcore.shipping import export_network
from editcore.task import Batch, Due, Evaluation, Losses, Memory, Task, Update

_GAIN = 2.0**10  # a loss's gradient on one pixel would vanish in float16


def prepare(config: InpaintConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(InpaintTask, config, *hold_out(config.photos(dataset), config.held_out))


class Critics(Block):
    """Gives maps of scores: the pixels' first, then one for each map of features."""

    def __init__(self, config: InpaintConfig) -> None:
        super().__init__()
        width, conv = config.critic_width, partial(Conv, kernel_initializer="he_normal")
        self.convs = [conv(width * factor, 4, 2) for factor in (1, 2, 4)] + [conv(4 * width)]
        self.score = Conv(1)
        self.heads = [FeatureHead(2 * width) for _ in config.critic_blocks]
        self(tf.zeros([1, 8, 8, 3]), [tf.zeros([1, 1, 1, Dino.WIDTH]) for _ in self.heads])

    def call(self, image: Tensor, features: list[Tensor]) -> list[Tensor]:
        for layer in self.convs:
            image = leaky(layer(image))
        on_features = [head(maps) for head, maps in zip(self.heads, features, strict=True)]
        return [tf.cast(self.score(image), tf.float32), *on_features]


class InpaintTask(Task):
    def __init__(self, config: InpaintConfig, train: list[Record], held_out: list[Record]) -> None:
        self._config = config
        self._network, self._average, self._critics = InpaintNetwork(config), InpaintNetwork(config), Critics(config)
        self._dino, self._vgg = Dino(config.critic_blocks), Vgg(stages=4)
        held_out_sampler = HoleSampler(held_out, config.size)
        self._held_out = [held_out_sampler(Draw(0, position)) for position in range(min(len(held_out), 64))]

        self.sampler: Sampler = HoleSampler(train, config.size)
        self.updates = {
            "inpainter": Update(self._network, config.optimizer, self._average, decay=0.998),
            "critics": Update(self._critics, config.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}
        self.facts = {"train photos": len(train), "held-out photos": len(held_out)}

    def losses(self, batch: Batch, step: Tensor, random: Randomness, due: Due) -> Losses:
        config, image, hole = self._config, signed(batch["image"]), tf.cast(batch["hole"], tf.float32)[..., None]
        real_features, real_scores = self._vgg(image), self._scores(image)
        last_kernel = self._network.paint.kernel.value
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(last_kernel)
            filled = self._network(image, hole, random.normal(hole.shape))
            l1, perceptual = (
                tf.reduce_mean(tf.abs(filled - image)),
                perceptual_distance(self._vgg(filled), real_features),
            )
            reconstruction = config.l1 * l1 + config.perceptual * perceptual
            scores = self._scores(filled)
            on_pixels = hole_error(scores[0], hole, 1.0)
            on_features = tf.reduce_mean([hole_error(score, hole, 1.0) for score in scores[1:]])
        pulls = [
            [pull / _GAIN for pull in tape.gradient(loss, [filled, last_kernel], tf.constant(_GAIN))]
            for loss in (reconstruction, on_pixels, on_features)
        ]
        share = config.adversarial * tf.clip_by_value(tf.cast(step, tf.float32) / config.adversarial_from - 1, 0.0, 1.0)
        # This sum's gradient on the picture is the balanced one, so the frozen networks are gone through only once.
        steered = tf.reduce_sum(filled * tf.stop_gradient(balanced(pulls, share)))
        critics = tf.add_n(
            [local_critic_loss(real, fake, hole) for real, fake in zip(real_scores, scores, strict=True)]
        )
        terms = {"l1": l1, "perceptual": perceptual, "pixel_gan": on_pixels, "feature_gan": on_features}
        return Losses({"inpainter": steered, "critics": critics}, terms | {"critics": critics}, {})

    def _scores(self, image: Tensor) -> list[Tensor]:
        return self._critics(image, self._dino(rescaled(image, self._config.size // 16 * Dino.PATCH)))

    def evaluate(self) -> Evaluation:
        distances, columns = [], []
        for sample in self._held_out:
            image, hole = signed(sample["image"][None]), tf.cast(sample["hole"][None, ..., None], tf.float32)
            filled = self._average(image, hole, Randomness(0).normal(hole.shape))
            distances.append(float(perceptual_distance(self._vgg(filled), self._vgg(image))))
            columns.append([to_pixels(picture)[0].numpy() for picture in (image * (1 - hole), filled)])
        distance = float(np.mean(distances))
        return Evaluation({"perceptual": distance}, distance, contact_sheet(list(zip(*columns[:8], strict=True)), 192))

    def export(self, run: Run) -> None:
        export_network(run, "inpainter", InpaintConfig, InpaintNetwork)
