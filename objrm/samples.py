"""The remover's training samples. They hold photos and their labels, and nothing else of the annotations."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_prep.records import Record
from data_prep.sampling import Draw, Sample
from data_prep.shelf import shelving
from editcore.backbones import Dino
from editcore.features import cache_features, read_square
from objrm.classes import label_matrix
from objrm.config import RemoveConfig
from objrm.priors import SIDE, Prior, random_boxes


class LabelledPhotos:
    """DINO's features of them are computed once, when this is made."""

    def __init__(self, records: Sequence[Record], config: RemoveConfig) -> None:
        self.paths, self.labels = [record.path for record in records], label_matrix(records, config.classes)
        self._config, self._image = config, shelving(lambda number: read_square(self.paths[number], config.size))
        self._features: list[Path] = []
        if config.backbone == "dino":
            name = f"{Dino.REPOSITORY} {config.dino_block}"
            self._features = cache_features(self.paths, lambda: Dino([config.dino_block]), name, config.size)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> Sample:
        sample = {"labels": self.labels[number]}
        if self._features:
            sample["features"] = np.load(self._features[number])
        if self._config.needs_pixels:
            sample["image"] = self._image(number)
        return sample


class RemovalSampler:
    """A photo, the `target` class to remove from it, random `boxes`, and a mask of that class from the `prior`.

    A photo of no class has a target one past the last class, and its prior is the empty mask.
    """

    def __init__(self, photos: LabelledPhotos, prior: Prior, by_class: float) -> None:
        self._photos, self._prior, self._by_class = photos, prior, by_class
        self._shows = np.column_stack([photos.labels > 0, ~photos.labels.any(axis=1)])
        self._buckets = [(target, np.flatnonzero(column)) for target, column in enumerate(self._shows.T) if any(column)]

    def __call__(self, draw: Draw) -> Sample:
        if draw.chance(self._by_class):
            target, numbers = self._buckets[draw.rng.integers(len(self._buckets))]
            number = draw.rng.choice(numbers)
        else:
            number = draw.index(len(self._photos))
            target = draw.rng.choice(np.flatnonzero(self._shows[number]))
        sample = self._photos[number]
        if "features" not in sample and draw.chance(0.5):
            sample["image"] = sample["image"][:, ::-1]
        shape = self._prior(target, draw.rng) if sample["labels"].any() else np.zeros((SIDE, SIDE), np.uint8)
        return sample | {"target": np.array(target, np.int32), "boxes": random_boxes(draw.rng), "prior": shape}
