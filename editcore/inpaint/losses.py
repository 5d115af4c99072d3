"""The losses for restoring a photo: reconstruction, and discriminators on pixels and on DINO's features."""

from collections.abc import Callable, Sequence
from functools import partial

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear
from editcore.inpaint.config import RestorationConfig
from editcore.nn.backbones import Dino, Vgg
from editcore.nn.layers import Block, Conv, FeatureHead, leaky_relu
from editcore.nn.losses import masked_least_squares, perceptual_distance
from editcore.training.task import Losses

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


class Critics(Block):
    """Gives maps of scores [batch, cells, cells, 1]: the pixels' first, then one for each map of features."""

    def __init__(self, config: RestorationConfig) -> None:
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


class RestorationLosses:
    """They are those of two updates: `name`, whose network ends in the layer `last`, and "critics"."""

    def __init__(self, config: RestorationConfig, name: str, last: keras.Layer) -> None:
        self._config, self._name, self._last = config, name, last
        self.critics, self._dino, self._vgg = Critics(config), Dino(config.critic_blocks), Vgg(config.VGG_STAGES)

    def __call__(self, restore: Callable[[], Tensor], image: Tensor, hole: Tensor, step: Tensor) -> Losses:
        """`restore` runs the network. It should give `image`, of which it has made up what `hole` covers."""
        config, real_features, real_maps = self._config, self._vgg(image), self._dino_features(image)
        real_scores, last_kernel = self.critics(image, real_maps), self._last.kernel.value
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(last_kernel)
            restored = restore()
            maps = self._dino_features(restored)
            terms = {
                "l1": tf.reduce_mean(tf.abs(restored - image)),
                "perceptual": perceptual_distance(self._vgg(restored), real_features),
            }
            if config.semantic:
                terms["semantic"] = perceptual_distance(maps, real_maps)
            reconstruction = tf.add_n([getattr(config, name) * term for name, term in terms.items()])
            scores = self.critics(restored, maps)
            on_pixels = masked_least_squares(scores[0], hole, 1.0)
            on_features = tf.reduce_mean([masked_least_squares(score, hole, 1.0) for score in scores[1:]])
        gradients = [
            [gradient / _GAIN for gradient in tape.gradient(loss, [restored, last_kernel], tf.constant(_GAIN))]
            for loss in (reconstruction, on_pixels, on_features)
        ]
        share = config.adversarial * tf.clip_by_value(tf.cast(step, tf.float32) / config.adversarial_from - 1, 0.0, 1.0)
        # This sum's gradient on the picture is the weighted one, so the frozen networks are gone through only once.
        surrogate = tf.reduce_sum(restored * tf.stop_gradient(adaptively_weighted(gradients, share)))
        critics = tf.add_n(
            [local_critic_loss(real, fake, hole) for real, fake in zip(real_scores, scores, strict=True)]
        )
        terms |= {"pixel_gan": on_pixels, "feature_gan": on_features, "critics": critics}
        return Losses({self._name: surrogate, "critics": critics}, terms, {})

    def distance(self, restored: Tensor, image: Tensor) -> float:
        return float(perceptual_distance(self._vgg(restored), self._vgg(image)))

    def _dino_features(self, image: Tensor) -> list[Tensor]:
        return self._dino(resize_bilinear(image, self._config.size // 16 * Dino.PATCH))
