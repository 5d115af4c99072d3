"""`--task inpaint`: reconstruct random holes, against one discriminator on pixels and one on DINO's features."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import Dataset, Record, hold_out
from data_prep.sampling import Draw, Sampler
from editbase.sheets import contact_sheet
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bilinear
from editcore.inpaint.config import InpaintConfig
from editcore.inpaint.network import InpaintNetwork
from editcore.inpaint.samples import HoleSampler
from editcore.nn.backbones import Dino, Vgg
from editcore.nn.layers import Block, Conv, FeatureHead, leaky_relu
from editcore.nn.losses import masked_least_squares, perceptual_distance
from editcore.nn.randomness import StatelessRng
from editcore.run import Run
from editcore.training.task import Batch, Due, Evaluation, Losses, Memory, Task, Update, export_network

_GAIN = 2.0**10  # a loss's gradient on one pixel would vanish in float16


def local_critic_loss(real_scores: Tensor, filled_scores: Tensor, hole: Tensor) -> Tensor:
    """Least squares in which only the filled cells count as fake (Shetty et al., eq. 7)."""
    return tf.reduce_mean(tf.square(real_scores - 1)) + masked_least_squares(filled_scores, hole, -1.0)


def adaptively_weighted(gradients: Sequence[Sequence[Tensor]], share: Tensor | float) -> Tensor:
    """The sum of several losses' gradients on the picture, under adaptive weights (Esser et al., 2021).

    Each comes beside its gradient on the last kernel, and is scaled to move that `share` as much as the first does.
    """
    (first, first_on_kernel), *others = gradients
    wanted = share * tf.norm(first_on_kernel)
    return first + tf.add_n([gradient * wanted / (tf.norm(on_kernel) + 1e-6) for gradient, on_kernel in others])


def prepare(config: InpaintConfig, dataset: Dataset) -> Callable[[], Task]:
    return partial(InpaintTask, config, *hold_out(config.photos(dataset), config.held_out))


class Critics(Block):
    """Gives maps of scores [batch, cells, cells, 1]: the pixels' first, then one for each map of features."""

    def __init__(self, config: InpaintConfig) -> None:
        super().__init__()
        width, conv = config.critic_width, partial(Conv, kernel_initializer="he_normal")
        self.convs = [conv(width * factor, 4, 2) for factor in (1, 2, 4)] + [conv(4 * width)]
        self.score = Conv(1)
        self.heads = [FeatureHead(2 * width) for _ in config.critic_blocks]
        self(tf.zeros([1, 8, 8, 3]), [tf.zeros([1, 1, 1, Dino.WIDTH]) for _ in self.heads])

    def call(self, image: Tensor, features: list[Tensor]) -> list[Tensor]:
        for layer in self.convs:
            image = leaky_relu(layer(image))
        on_features = [head(maps) for head, maps in zip(self.heads, features, strict=True)]
        return [tf.cast(self.score(image), tf.float32), *on_features]


class InpaintTask(Task):
    def __init__(self, config: InpaintConfig, train: list[Record], held_out: list[Record]) -> None:
        self._config = config
        self._network, self._ema, self._critics = InpaintNetwork(config), InpaintNetwork(config), Critics(config)
        self._dino, self._vgg = Dino(config.critic_blocks), Vgg(stages=4)
        held_out_sampler = HoleSampler(held_out, config.size)
        self._held_out = [held_out_sampler(Draw(0, position)) for position in range(min(len(held_out), 64))]
        sampler = HoleSampler(train, config.size, config.object_holes)

        self.sampler: Sampler = sampler
        self.updates = {
            "inpainter": Update(self._network, config.optimizer, self._ema, ema_decay=0.998),
            "critics": Update(self._critics, config.critic_optimizer),
        }
        self.memories: dict[str, Memory] = {}
        self.data_stats = {"train photos": len(train), "held-out photos": len(held_out)}
        if config.object_holes:
            self.data_stats["silhouettes"] = sampler.silhouettes

    def losses(self, batch: Batch, step: Tensor, random: StatelessRng, due: Due) -> Losses:
        config, image, hole = self._config, normalize(batch["image"]), tf.cast(batch["hole"], tf.float32)[..., None]
        real_features, real_maps = self._vgg(image), self._dino_features(image)
        real_scores, last_kernel = self._critics(image, real_maps), self._network.paint.kernel.value
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(last_kernel)
            filled = self._network(image, hole, random.normal(hole.shape))
            maps = self._dino_features(filled)
            terms = {
                "l1": tf.reduce_mean(tf.abs(filled - image)),
                "perceptual": perceptual_distance(self._vgg(filled), real_features),
            }
            if config.semantic:
                terms["semantic"] = perceptual_distance(maps, real_maps)
            reconstruction = tf.add_n([getattr(config, name) * term for name, term in terms.items()])
            scores = self._critics(filled, maps)
            on_pixels = masked_least_squares(scores[0], hole, 1.0)
            on_features = tf.reduce_mean([masked_least_squares(score, hole, 1.0) for score in scores[1:]])
        gradients = [
            [gradient / _GAIN for gradient in tape.gradient(loss, [filled, last_kernel], tf.constant(_GAIN))]
            for loss in (reconstruction, on_pixels, on_features)
        ]
        share = config.adversarial * tf.clip_by_value(tf.cast(step, tf.float32) / config.adversarial_from - 1, 0.0, 1.0)
        # This sum's gradient on the picture is the weighted one, so the frozen networks are gone through only once.
        surrogate = tf.reduce_sum(filled * tf.stop_gradient(adaptively_weighted(gradients, share)))
        critics = tf.add_n(
            [local_critic_loss(real, fake, hole) for real, fake in zip(real_scores, scores, strict=True)]
        )
        terms |= {"pixel_gan": on_pixels, "feature_gan": on_features, "critics": critics}
        return Losses({"inpainter": surrogate, "critics": critics}, terms, {})

    def _dino_features(self, image: Tensor) -> list[Tensor]:
        return self._dino(resize_bilinear(image, self._config.size // 16 * Dino.PATCH))

    def evaluate(self) -> Evaluation:
        distances, columns = [], []
        for sample in self._held_out:
            image, hole = normalize(sample["image"][None]), tf.cast(sample["hole"][None, ..., None], tf.float32)
            filled = self._ema(image, hole, StatelessRng(0).normal(hole.shape))
            distances.append(float(perceptual_distance(self._vgg(filled), self._vgg(image))))
            columns.append([quantize(denormalize(picture))[0].numpy() for picture in (image * (1 - hole), filled)])
        distance, sheet = float(np.mean(distances)), contact_sheet(list(zip(*columns[:8], strict=True)), 192)
        rows = ["With a hole", "Filled"]
        return Evaluation({"perceptual": distance}, distance, sheet, sheet_rows=rows, scored_by=["perceptual"])

    def export(self, run: Run) -> None:
        export_network(run, "inpainter", InpaintConfig, InpaintNetwork)
