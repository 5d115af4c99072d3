"""Randomness that is a function of the seed and the position in the stream of samples, and of nothing else."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

Sample = dict[str, np.ndarray]


class Draw:
    """All the chance in one sample."""

    def __init__(self, seed: int, position: int) -> None:
        self._seed, self._position = seed, position
        self.rng = np.random.default_rng([seed, 0, position])

    def index(self, count: int, stream: int = 0) -> int:
        """An index below `count`. Each comes once an epoch, in a new order; streams are shuffled independently."""
        epoch, place = divmod(self._position, count)
        return int(_shuffled(self._seed, stream, epoch, count)[place])

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)


Sampler = Callable[[Draw], Sample]
"""Makes one sample. It is called from several threads, and keeps no state but caches."""


@lru_cache(maxsize=16)
def _shuffled(seed: int, stream: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 1 + stream, epoch]).permutation(count)


def colour_jitter(image: np.ndarray, draw: Draw, strength: float) -> np.ndarray:
    """`image` under random exposure, white balance and saturation."""
    gain = np.exp(draw.rng.uniform(-0.3, 0.2) * strength + draw.rng.uniform(-0.1, 0.1, 3) * strength)
    saturation = 1 + draw.rng.uniform(-0.5, 0.4) * strength
    return cv2.transform(image, np.diag(gain) @ (saturation * np.eye(3) + (1 - saturation) / 3))
