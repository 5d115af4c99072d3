"""Photos with the mask of one class in each, and what stands for that class's other photos."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from data_prep.geometry import resized
from data_prep.images import photo_size
from data_prep.records import Record
from data_prep.sampling import Draw, Sample
from data_prep.shelf import shelving
from editcore.features import read_square
from instamask.outlines import settle_void


class Target(NamedTuple):
    record: Record
    name: str
    group: int
    """The place of its class among the config's groups."""


def targets_in(groups: Sequence[tuple[str, Sequence[Record]]], smallest_share: float) -> list[Target]:
    return [
        Target(record, name, number)
        for number, (name, photos) in enumerate(groups)
        for record in photos
        if record.has_masks(name) and np.mean(record.mask(name, *photo_size(record.path)) == 1) > smallest_share
    ]


class TargetSampler:
    """Gives "layers", uint8: RGB, the target, and each pixel's weight in the loss; and whatever `extras` adds.

    A class is drawn by the square root of its number of photos, so that people do not crowd out the rest.
    """

    def __init__(
        self, targets: Sequence[Target], size: int, extras: Callable[["TargetSampler", int, Draw], Sample]
    ) -> None:
        self.targets, self._size, self._extras = targets, size, extras
        self.groups = np.array([target.group for target in targets])  # rising
        self._chance_so_far = np.cumsum(np.bincount(self.groups)[self.groups] ** -0.5)
        self.layers = shelving(self._read)

    def __call__(self, draw: Draw) -> Sample:
        index = np.searchsorted(self._chance_so_far, draw.rng.random() * self._chance_so_far[-1])
        sample, flipped = self.sample(int(index), draw), draw.chance(0.5)
        return {key: value[:, ::-1] if flipped and value.ndim == 3 else value for key, value in sample.items()}

    def sample(self, index: int, draw: Draw) -> Sample:
        return {"layers": self.layers(index)} | self._extras(self, index, draw)

    def _read(self, index: int) -> np.ndarray:
        record, name, _ = self.targets[index]
        labels = np.dstack(settle_void(record.mask(name, *photo_size(record.path))))
        return np.dstack([read_square(record.path, self._size), resized(labels, self._size, self._size)])
