"""Training samples: for each direction, a source and a real one of the other class, its partner."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from data_prep.sampling import Draw, Sample, colour_jitter

PHOTO_ROOM = 1.1
"""A photo is stretched to this many times the crop that is taken of it: 220 px for 200, as in InstaGAN."""


@dataclass(frozen=True)
class Cutout:
    front: ArrayLike
    """uint8 [side, side, 4]: the photo's RGB, and this object's mask."""
    back: ArrayLike
    """uint8 [side, side, 3]: the RGB of the photo with the whole class removed."""
    whole: bool
    """Large, in one piece, and touching neither another object nor the photo's edge."""
    close_up: bool = False
    """Large, and much cut by the photo's edge."""


@dataclass(frozen=True)
class Direction:
    """All that teaches one generator. `partners[n]` is the index among `exemplars` of the partner of `sources[n]`."""

    sources: Sequence[Cutout]
    exemplars: Sequence[Cutout]
    partners: np.ndarray


class PairSampler:
    """Gives "source" and "partner", each uint8 [direction, size, size, 7] with a `Cutout`'s front and back."""

    def __init__(self, directions: Sequence[Direction], size: int, distortion: float = 0.0) -> None:
        self._directions, self._size, self._distortion = directions, size, distortion

    def __call__(self, draw: Draw) -> Sample:
        sources, partners = [], []
        for stream, direction in enumerate(self._directions):
            index = draw.index(len(direction.sources), stream)
            source = self._jittered(direction.sources[index], draw, 0.06)
            sources.append(_distorted(source, draw, self._distortion) if self._distortion else source)
            partners.append(self._jittered(direction.exemplars[direction.partners[index]], draw, 0.02))
        return {"source": np.stack(sources), "partner": np.stack(partners)}

    def _jittered(self, cutout: Cutout, draw: Draw, amount: float) -> np.ndarray:
        """The cutout's frame, zoomed by up to `amount` and shifted by up to a quarter of that."""
        parts = np.asarray(cutout.front), np.asarray(cutout.back)  # OpenCV is quick on up to four channels
        room, side = len(parts[0]), round(self._size * (1 + draw.rng.uniform(-amount, amount)))
        top, left = (
            round(min(max((room - side) / 2 + draw.rng.uniform(-1, 1) * amount * side / 4, 0), room - side))
            for _ in range(2)
        )
        window = np.s_[top : top + side, left : left + side]
        return cv2.merge([cv2.resize(part[window], (self._size,) * 2, interpolation=cv2.INTER_CUBIC) for part in parts])


def _distorted(layers: np.ndarray, draw: Draw, strength: float) -> np.ndarray:
    """A cutout's layers, turned, stretched and recoloured alike, so that a few objects stand for many."""
    size, (turn, lean, stretch) = len(layers), strength * draw.rng.uniform(-1, 1, 3)
    matrix = np.array([[1 + 0.12 * stretch, 0.1 * (lean - turn)], [0.1 * turn, 1 - 0.06 * stretch]])
    pivot = np.array([0.5, 0.8]) * size  # near the feet, which stay on their line
    warp = np.column_stack([matrix, pivot - matrix @ pivot])
    front, back = (
        cv2.warpAffine(np.ascontiguousarray(part), warp, (size, size), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        for part in np.split(layers, [4], axis=2)
    )
    image, background = np.split(colour_jitter(np.vstack([front[..., :3], back]), draw, 0.6 * strength), 2)
    return np.dstack([image, front[..., 3], background])


class PhotoSampler:
    """Gives "source" and "partner", each uint8 [direction, size, size, 4]: random crops of photos with their masks.

    As in CycleGAN, there is one photo of each class, which is one direction's source and the other's partner.
    """

    def __init__(self, classes: Sequence[Sequence[ArrayLike]], size: int) -> None:
        self._classes, self._size = classes, size

    def __call__(self, draw: Draw) -> Sample:
        crops = []
        for stream, photos in enumerate(self._classes):
            layers = np.asarray(photos[draw.index(len(photos), stream)])
            top, left = draw.rng.integers(len(layers) - self._size + 1, size=2)
            crops.append(layers[top : top + self._size, left : left + self._size][:, :: -1 if draw.chance(0.5) else 1])
        return {"source": np.stack(crops[::-1]), "partner": np.stack(crops)}
