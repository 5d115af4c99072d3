"""The `fast` preset: a class is a direction among DINO's features, and a head that knows no class outlines it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.affinity import Affinity
from editcore.backbones import Dino
from editcore.convolution import Conv
from editcore.layers import Block, Residual, leaky, rescaled
from instamask.coseg.config import CosegConfig

_CHUNK = 16
_DOUBT = 0.7  # the share of its weight that a patch of pure backdrop loses
_STEEPNESS = 20.0
_SEEN_CHANNELS = 24  # so few that the head cannot learn its training classes' looks


def unrelated_statistics(features: Iterable[np.ndarray], ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of all patches, and the inverse of their covariance with a ridge."""
    count, total, squares = 0, np.zeros(Dino.WIDTH), np.zeros((Dino.WIDTH, Dino.WIDTH))
    for maps in features:
        patches = maps.reshape(-1, Dino.WIDTH).astype(np.float32)
        count, total, squares = count + len(patches), total + patches.sum(axis=0), squares + patches.T @ patches
    covariance = squares / count - np.outer(total, total) / count**2
    return total / count, np.linalg.inv(covariance + ridge * covariance.diagonal().mean() * np.eye(Dino.WIDTH))


class DirectionNetwork(Block):
    """A *concept* is two directions: one for the heart of the class's objects, and a broader one for their limbs too.

    Each has an offset, and is scaled so that the group's objects score 1 and their surroundings 0.
    """

    CONCEPT = 2 * (Dino.WIDTH + 1)

    def __init__(self, config: CosegConfig) -> None:
        super().__init__(autocast=False)
        width, self._rounds = config.width, config.rounds
        self.mean = self.add_weight((Dino.WIDTH,), "zeros", trainable=False, autocast=False)
        self.precision = self.add_weight((Dino.WIDTH, Dino.WIDTH), "identity", trainable=False, autocast=False)
        self.project, self.hints = Conv(_SEEN_CHANNELS, 1), Conv(width)
        self.first, self.vote = Residual(width), Conv(2, 1)
        self.rejoin, self.second = Conv(width, 1), Residual(width)
        self.stem = [Conv(width // 4, 4, 2), Conv(width // 2, 4, 2)]
        self.narrow = [Conv(width // 2, 1), Conv(width // 4, 1)]
        self.join = [Conv(width // 2), Conv(width // 4)]
        self.refine = [Residual(width // 2), Residual(width // 4)]
        self.logits = Conv(4)
        self(tf.zeros([2, 42, 42, 3]), tf.zeros([2, 3, 3, Dino.WIDTH]), tf.zeros([2, self.CONCEPT]))

    def concept(self, files: Sequence[Path]) -> np.ndarray:
        """What the photos with these cached features share. Each round reads each photo once.

        The first direction sets the group against unrelated photos, and so holds its usual scenery too. Each later
        one sets what the last marks in the group against the rest of the same photos, which drops the scenery.
        """

        @lru_cache(maxsize=8)
        def chunk(start: int) -> tuple[Tensor, Affinity, Tensor]:
            features = tf.constant(np.stack([np.load(file) for file in files[start : start + _CHUNK]]), tf.float32)
            spread = Affinity(features)
            return features, spread, 1 - _DOUBT * spread.backdrop()

        def redrawn(direction: Tensor, level: float, times: int) -> Tensor:
            inside = outside = 0.0
            for features, spread, prior in map(chunk, starts):
                marked = _above(prior * spread(self.scores(features, direction[None]), times), level)
                inside, outside = inside + _pooled(features, marked), outside + _pooled(features, 1 - marked)
            return self._between(inside / len(files), outside / len(files))

        starts = range(0, len(files), _CHUNK)
        whole = sum(_pooled(features, prior) for features, _, prior in map(chunk, starts)) / len(files)
        direction = self._between(whole, self.mean)
        for _ in range(self._rounds):
            direction = redrawn(direction, 0.5, times=1)
        return np.concatenate([direction, redrawn(redrawn(direction, 0.3, times=3), 0.3, times=2)])

    @staticmethod
    def scores(features: Tensor, concepts: Tensor) -> Tensor:
        """A map for each direction."""
        rows = tf.reshape(concepts, [concepts.shape[0], -1, Dino.WIDTH + 1])
        return (
            tf.matmul(tf.cast(features, tf.float32), rows[:, None, :, :-1], transpose_b=True)
            + rows[:, None, None, :, -1]
        )

    def presence(self, features: Tensor, concepts: Tensor) -> Tensor:
        """The first direction's score, with 0 no lower than unrelated photos score."""
        usual = tf.clip_by_value(self.scores(self.mean[None, None, None], concepts)[..., 0], 0.0, 0.9)
        return (self.scores(features, concepts)[..., 0] - usual) / (1 - usual)

    def call(self, image: Tensor, features: Tensor, concepts: Tensor, keep: Tensor | None = None) -> Tensor:
        """Float32 logits, with 8 cells a side for each patch. `keep` multiplies the features' channels, for dropout."""
        features = tf.cast(features, tf.float32)
        spread, scores = Affinity(features), self.scores(features, concepts)
        smooth = spread(scores)
        marked = _above(smooth, 0.5)
        cues = [scores, smooth, _by_peak(smooth), marked, spread(marked), spread(marked, 4), spread.backdrop()]
        seen = self.project(0.3 * (features if keep is None else features * keep))
        x = self.first(
            self.hints(tf.concat([*cues, _likeness(features, marked[..., :1]), tf.cast(seen, tf.float32)], axis=-1))
        )
        votes = tf.sigmoid(tf.cast(self.vote(leaky(x)), tf.float32))
        second_cues = [spread(votes), spread(votes, 3), _likeness(features, votes[..., :1])]
        x = self.second(x + self.rejoin(2 * tf.concat(second_cues, axis=-1)))

        quarter = leaky(self.stem[0](2 * rescaled(image, 8 * x.shape[1])))
        pixels = [leaky(self.stem[1](quarter)), quarter]
        for narrow, join, refine, detail in zip(self.narrow, self.join, self.refine, pixels, strict=True):
            x = refine(join(tf.concat([rescaled(narrow(x), detail.shape[1]), detail], axis=-1)))
        return tf.nn.depth_to_space(tf.cast(self.logits(leaky(x)), tf.float32), 2)

    def _between(self, inside: Tensor, outside: Tensor) -> Tensor:
        """Fisher's discriminant of two mean features, with its offset."""
        direction = tf.linalg.matvec(self.precision, inside - outside)
        direction /= tf.maximum(tf.tensordot(direction, inside - outside, 1), 1e-6)
        return tf.concat([direction, [-tf.tensordot(direction, tf.convert_to_tensor(outside), 1)]], axis=0)


def _by_peak(maps: Tensor) -> Tensor:
    return tf.nn.relu(maps) / tf.maximum(tf.reduce_max(maps, axis=[1, 2], keepdims=True), 1e-3)


def _above(maps: Tensor, level: float) -> Tensor:
    """Softly, where each map is above a share of its peak."""
    return tf.sigmoid(_STEEPNESS * (_by_peak(maps) - level))


def _means(features: Tensor, weights: Tensor) -> Tensor:
    return tf.einsum("bhwc,bhwk->bkc", features, weights / (tf.reduce_sum(weights, [1, 2], keepdims=True) + 1e-6))


def _pooled(features: Tensor, weights: Tensor) -> Tensor:
    """The sum over the photos of each one's weighted mean feature."""
    return tf.reduce_sum(_means(features, weights), axis=[0, 1])


def _likeness(features: Tensor, marked: Tensor) -> Tensor:
    """Each patch's cosine with the mean of its photo's marked patches, and with that of the others."""
    means = tf.math.l2_normalize(_means(features, tf.concat([marked, 1 - marked], axis=-1)), axis=-1)
    return 2 * tf.einsum("bhwc,bkc->bhwk", tf.math.l2_normalize(features, axis=-1), means)
