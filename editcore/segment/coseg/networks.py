"""Cosegmentation's networks: a linear prototype on DINO for `fast`, and Chen et al.'s channel attention for `paper`.

Images are [batch, size, size, 3], features [batch, side, side, channels] and prototypes [batch, PROTOTYPE_SIZE].
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear
from editcore.nn.affinity import Affinity
from editcore.nn.backbones import Dino, TunedVgg
from editcore.nn.features import cache_features
from editcore.nn.layers import Block, Conv, ConvBlock, PreActivationBlock, leaky_relu
from editcore.segment.coseg.config import CosegConfig

_CHUNK = 16
_BACKGROUND_PENALTY = 0.7  # the share of its weight that a patch of pure background loses
_STEEPNESS = 20.0
_PROJECTED_CHANNELS = 24  # so few that the head cannot learn its training classes' looks
_VGG_WIDTH = 512


def whitening_statistics(features: Iterable[np.ndarray], ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean [384] of unrelated photos' patches, and the inverse [384, 384] of their covariance with a ridge."""
    count, total, squares = 0, np.zeros(Dino.WIDTH), np.zeros((Dino.WIDTH, Dino.WIDTH))
    for maps in features:
        patches = maps.reshape(-1, Dino.WIDTH).astype(np.float32)
        count, total, squares = count + len(patches), total + patches.sum(axis=0), squares + patches.T @ patches
    covariance = squares / count - np.outer(total, total) / count**2
    return total / count, np.linalg.inv(covariance + ridge * covariance.diagonal().mean() * np.eye(Dino.WIDTH))


class PrototypeNetwork(Block):
    """A class-agnostic head that turns a class's prototype into its mask.

    A prototype is two linear discriminants: one for the core of the class's objects, and a broader one for their limbs
    too. Each has a bias, and is scaled so that the group's objects score 1 and their surroundings 0.
    """

    PROTOTYPE_SIZE = 2 * (Dino.WIDTH + 1)

    def __init__(self, config: CosegConfig) -> None:
        super().__init__(autocast=False)
        width, self._rounds = config.width, config.rounds
        self.mean = self.add_weight((Dino.WIDTH,), "zeros", trainable=False, autocast=False)
        self.precision = self.add_weight((Dino.WIDTH, Dino.WIDTH), "identity", trainable=False, autocast=False)
        self.project, self.hints = Conv(_PROJECTED_CHANNELS, 1), Conv(width)
        self.first, self.vote = PreActivationBlock(width), Conv(2, 1)
        self.rejoin, self.second = Conv(width, 1), PreActivationBlock(width)
        self.stem = [Conv(width // 4, 4, 2), Conv(width // 2, 4, 2)]
        self.narrow = [Conv(width // 2, 1), Conv(width // 4, 1)]
        self.join = [Conv(width // 2), Conv(width // 4)]
        self.refine = [PreActivationBlock(width // 2), PreActivationBlock(width // 4)]
        self.logits = Conv(4)
        self(tf.zeros([2, 42, 42, 3]), tf.zeros([2, 3, 3, Dino.WIDTH]), tf.zeros([2, self.PROTOTYPE_SIZE]))

    def prototype(self, files: Sequence[Path]) -> np.ndarray:
        """What the photos with these cached features share. Each round reads each photo once.

        The first discriminant sets the group against unrelated photos, and so holds its usual scenery too. Each later
        one sets the last one's foreground against the rest of the same photos, which drops the scenery.
        """

        @lru_cache(maxsize=8)
        def chunk(start: int) -> tuple[Tensor, Affinity, Tensor]:
            features = tf.constant(np.stack([np.load(file) for file in files[start : start + _CHUNK]]), tf.float32)
            affinity = Affinity(features)
            return features, affinity, 1 - _BACKGROUND_PENALTY * affinity.backgroundness()

        def reestimated(direction: Tensor, threshold: float, steps: int) -> Tensor:
            inside = outside = 0.0
            for features, affinity, prior in map(chunk, starts):
                foreground = _soft_threshold(prior * affinity(self.scores(features, direction[None]), steps), threshold)
                inside, outside = inside + _pooled(features, foreground), outside + _pooled(features, 1 - foreground)
            return self._discriminant(inside / len(files), outside / len(files))

        starts = range(0, len(files), _CHUNK)
        whole = sum(_pooled(features, prior) for features, _, prior in map(chunk, starts)) / len(files)
        direction = self._discriminant(whole, self.mean)
        for _ in range(self._rounds):
            direction = reestimated(direction, 0.5, steps=1)
        return np.concatenate([direction, reestimated(reestimated(direction, 0.3, steps=3), 0.3, steps=2)])

    @staticmethod
    def scores(features: Tensor, prototypes: Tensor) -> Tensor:
        """[batch, side, side, discriminants]."""
        rows = tf.reshape(prototypes, [prototypes.shape[0], -1, Dino.WIDTH + 1])
        return (
            tf.matmul(tf.cast(features, tf.float32), rows[:, None, :, :-1], transpose_b=True)
            + rows[:, None, None, :, -1]
        )

    def presence(self, features: Tensor, prototypes: Tensor) -> Tensor:
        """[batch, side, side]: the first discriminant's score, with 0 no lower than unrelated photos score."""
        usual = tf.clip_by_value(self.scores(self.mean[None, None, None], prototypes)[..., 0], 0.0, 0.9)
        return (self.scores(features, prototypes)[..., 0] - usual) / (1 - usual)

    def call(self, image: Tensor, features: Tensor, prototypes: Tensor, keep: Tensor | None = None) -> Tensor:
        """Float32 logits [batch, 8 × side, 8 × side, 1]. `keep` multiplies the features' channels, for dropout."""
        features = tf.cast(features, tf.float32)
        affinity, scores = Affinity(features), self.scores(features, prototypes)
        smooth = affinity(scores)
        foreground = _soft_threshold(smooth, 0.5)
        cues = [
            scores,
            smooth,
            _by_peak(smooth),
            foreground,
            affinity(foreground),
            affinity(foreground, 4),
            affinity.backgroundness(),
        ]
        seen = self.project(0.3 * (features if keep is None else features * keep))
        x = self.first(
            self.hints(
                tf.concat([*cues, _similarity(features, foreground[..., :1]), tf.cast(seen, tf.float32)], axis=-1)
            )
        )
        votes = tf.sigmoid(tf.cast(self.vote(leaky_relu(x)), tf.float32))
        second_cues = [affinity(votes), affinity(votes, 3), _similarity(features, votes[..., :1])]
        x = self.second(x + self.rejoin(2 * tf.concat(second_cues, axis=-1)))

        quarter = leaky_relu(self.stem[0](2 * resize_bilinear(image, 8 * x.shape[1])))
        pixels = [leaky_relu(self.stem[1](quarter)), quarter]
        for narrow, join, refine, detail in zip(self.narrow, self.join, self.refine, pixels, strict=True):
            x = refine(join(tf.concat([resize_bilinear(narrow(x), detail.shape[1]), detail], axis=-1)))
        return tf.nn.depth_to_space(tf.cast(self.logits(leaky_relu(x)), tf.float32), 2)

    def _discriminant(self, inside: Tensor, outside: Tensor) -> Tensor:
        """Fisher's discriminant of two mean features, with its offset."""
        direction = tf.linalg.matvec(self.precision, inside - outside)
        direction /= tf.maximum(tf.tensordot(direction, inside - outside, 1), 1e-6)
        return tf.concat([direction, [-tf.tensordot(direction, tf.convert_to_tensor(outside), 1)]], axis=0)


def _by_peak(maps: Tensor) -> Tensor:
    return tf.nn.relu(maps) / tf.maximum(tf.reduce_max(maps, axis=[1, 2], keepdims=True), 1e-3)


def _soft_threshold(maps: Tensor, threshold: float) -> Tensor:
    """Softly, where each map is above a share of its peak."""
    return tf.sigmoid(_STEEPNESS * (_by_peak(maps) - threshold))


def _means(features: Tensor, weights: Tensor) -> Tensor:
    return tf.einsum("bhwc,bhwk->bkc", features, weights / (tf.reduce_sum(weights, [1, 2], keepdims=True) + 1e-6))


def _pooled(features: Tensor, weights: Tensor) -> Tensor:
    """The sum over the photos of each one's weighted mean feature."""
    return tf.reduce_sum(_means(features, weights), axis=[0, 1])


def _similarity(features: Tensor, foreground: Tensor) -> Tensor:
    """Each patch's cosine with the mean of its photo's foreground, and with that of the others."""
    means = tf.math.l2_normalize(_means(features, tf.concat([foreground, 1 - foreground], axis=-1)), axis=-1)
    return 2 * tf.einsum("bhwc,bkc->bhwk", tf.math.l2_normalize(features, axis=-1), means)


class AttentionNetwork(Block):
    """Chen, Huang and Nakayama's plain form, CA (2018). A prototype weights each channel of VGG-16's last map."""

    PROTOTYPE_SIZE = _VGG_WIDTH

    def __init__(self, config: CosegConfig) -> None:
        super().__init__()
        self.encoder = TunedVgg()
        self.widen, self.narrow = keras.layers.Dense(4096, "tanh"), keras.layers.Dense(_VGG_WIDTH, "sigmoid")
        self.blocks = [[ConvBlock(Conv(_VGG_WIDTH, 3)), ConvBlock(Conv(_VGG_WIDTH, 3))] for _ in range(2)]
        self.doublings = [ConvBlock(Conv(_VGG_WIDTH >> steps, 5)) for steps in range(1, 6)]
        self.logits = Conv(2, 7)
        features = tf.zeros([2, 1, 1, _VGG_WIDTH])
        self(None, features, self.attention(features))

    def attention(self, features: Tensor) -> Tensor:
        return self.narrow(self.widen(tf.reduce_mean(features, axis=[1, 2])))

    def prototype(self, files: Sequence[Path]) -> np.ndarray:
        """The mean attention of the photos with these cached features."""
        return np.mean([self.attention(np.load(file)[None].astype(np.float32))[0] for file in files], axis=0)

    def presence(self, features: Tensor, prototypes: Tensor) -> Tensor:
        """It has no measure of presence but its mask."""
        return tf.ones_like(features[..., 0], tf.float32)

    def call(self, image: Tensor | None, features: Tensor, prototypes: Tensor) -> Tensor:
        """The difference of its two classes' logits, [batch, size, size, 1]."""
        x = features * prototypes[:, None, None]
        for first, second in self.blocks:
            x = tf.nn.relu(x + second(tf.nn.relu(first(x))))
        for doubling in self.doublings:
            x = tf.nn.relu(doubling(tf.nn.depth_to_space(tf.tile(x, [1, 1, 1, 4]), 2)))
        logits = tf.cast(self.logits(x), tf.float32)
        return logits[..., 1:] - logits[..., :1]


Network = PrototypeNetwork | AttentionNetwork


def make_network(config: CosegConfig) -> Network:
    return PrototypeNetwork(config) if config.network == "direction" else AttentionNetwork(config)


def make_backbone(config: CosegConfig, network: Network, *, shared: bool = False) -> keras.Layer:
    return network.encoder if isinstance(network, AttentionNetwork) else Dino([config.dino_block], shared=shared)


def features_of(photos: Sequence[Path], size: int, config: CosegConfig, backbone: keras.Layer) -> list[Path]:
    """A cached file for each photo."""
    if isinstance(backbone, Dino):
        name = f"{Dino.REPOSITORY} {config.dino_block}" + " in int8" * backbone.in_int8
    else:
        name = hashlib.sha256(b"".join(array.tobytes() for array in backbone.get_weights())).hexdigest()
    return [file for (file,) in cache_features(photos, lambda: backbone, [name], size)]
