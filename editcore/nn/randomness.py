"""Random numbers inside a step, with no state."""

from collections.abc import Sequence

import tensorflow as tf
from tensorflow import Tensor


class StatelessRng:
    """Each draw is a function of the run's seed, the step, the replica and the draw's place in the traced code."""

    def __init__(self, seed: int, step: Tensor | int = 0, replica: Tensor | int = 0) -> None:
        self._seed, self._draws = seed, 0
        self._counter = tf.cast(step, tf.int64) * 2**16 + tf.cast(replica, tf.int64)

    def uniform(self, shape: Sequence[int], low: float = 0.0, high: float = 1.0) -> Tensor:
        return tf.random.stateless_uniform(shape, self._next_seed(), low, high)

    def normal(self, shape: Sequence[int]) -> Tensor:
        return tf.random.stateless_normal(shape, self._next_seed())

    def channel_dropout(self, count: int, channels: int, share: float) -> Tensor:
        """Factors [count, 1, 1, channels] that drop `share` of each map's channels, and keep its mean."""
        return tf.cast(self.uniform([count, 1, 1, channels]) >= share, tf.float32) / (1 - share)

    def _next_seed(self) -> Tensor:
        self._draws += 1
        key = tf.constant(self._seed * 2**16 + self._draws, tf.int64)
        return tf.stack([key, self._counter])
