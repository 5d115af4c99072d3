"""The remover's training samples: photos with their labels, masks from a prior and, if supervised, their own masks."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from data_prep.classes import annotated_matrix, label_matrix
from data_prep.images import photo_size
from data_prep.records import Instance, Record
from data_prep.sampling import Draw, Sample
from editbase.store import disk_cached
from editcore.nn.backbones import Dino
from editcore.nn.features import dino_features, read_square
from editcore.segment.patches import PatchMasks, size_weights
from objrm.config import RemoveConfig, prior_photos
from objrm.networks.critics import MASK_SIDE

BOX_SIDE = 4 * MASK_SIDE
Prior = Callable[[int, np.random.Generator], np.ndarray]
"""Draws a uint8 0/1 mask of `MASK_SIDE` cells a side for a class's number."""


def random_boxes(rng: np.random.Generator) -> np.ndarray:
    """One to four boxes, turned together, `BOX_SIDE` pixels a side. None is added once they cover half."""
    mask, covered = np.zeros((BOX_SIDE, BOX_SIDE), np.uint8), 0.0
    for _ in range(rng.integers(1, 5)):
        corner = rng.uniform(0, 0.89, 2)
        sides = rng.uniform(0.1, np.minimum(0.7, 1 - corner))
        (top, left), (bottom, right) = np.round(BOX_SIDE * np.array([corner, corner + sides])).astype(int)
        mask[top:bottom, left:right] = 1
        if (covered := covered + sides.prod()) >= 0.5:
            break
    turn = cv2.getRotationMatrix2D(((BOX_SIDE - 1) / 2,) * 2, rng.uniform(-90, 90), 1)
    turned = cv2.warpAffine(mask, turn, mask.shape, flags=cv2.INTER_NEAREST)
    return turned if turned.any() else mask


def box_prior(number: int, rng: np.random.Generator) -> np.ndarray:
    return random_boxes(rng).reshape(MASK_SIDE, 4, MASK_SIDE, 4).max(axis=(1, 3))


class PascalPrior:
    """Each mask is all of one class in one photo. `count` of them are kept for each class, or all for 0."""

    def __init__(self, data: str, classes: Sequence[str], count: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.masks = [
            [_small_mask(records[place], name) for place in rng.permutation(len(records))[: count or None]]
            for name, records in prior_photos(data, classes)
        ]

    def __call__(self, number: int, rng: np.random.Generator) -> np.ndarray:
        mask = self.masks[number][rng.integers(len(self.masks[number]))]
        top, left = rng.integers(0, np.array(mask.shape) - MASK_SIDE + 1)
        return mask[top : top + MASK_SIDE, left : left + MASK_SIDE][:, :: rng.choice([-1, 1])]


def _small_mask(record: Record, name: str) -> np.ndarray:
    height, width = photo_size(record.path)
    size = [round(side * MASK_SIDE / min(height, width)) for side in (width, height)]
    mask = record.mask(name, height, width) == 1
    return cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)


class LabelledPhotos:
    """DINO's features of them, and any masks, are computed once, when this is made."""

    def __init__(self, records: Sequence[Record], config: RemoveConfig) -> None:
        self.paths, self.labels = [record.path for record in records], label_matrix(records, config.classes)
        self._config, self._image = config, disk_cached(lambda number: read_square(self.paths[number], config.size))
        self.annotated, self._features, self._masks = annotated_matrix(records, config.classes), list[Path](), None
        if config.backbone == "dino":
            self._features = [file for (file,) in dino_features(self.paths, [config.dino_block], config.size)]

        if config.supervision != "labels":
            self._masks = PatchMasks(records, config.mask_source, config.size // Dino.PATCH)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> Sample:
        sample = {"labels": self.labels[number], "annotated": self.annotated[number]}
        if self._masks:
            sample |= self._targets(self._masks.shares(number), self._masks.instances[number])
        if self._features:
            sample["features"] = np.load(self._features[number])
        if self._config.needs_pixels:
            sample["image"] = self._image(number)
        return sample

    def _targets(self, shares: np.ndarray, instances: Sequence[Instance]) -> Sample:
        classes = np.array([[one.name == name for name in self._config.classes] for one in instances], np.float32)
        classes = classes.reshape(len(instances), len(self._config.classes))
        weights = shares @ (size_weights(shares) * classes.any(axis=1))
        return {"masks": shares @ classes, "emphasis": weights[..., None], "masked": classes.max(axis=0, initial=0)}


class RemovalSampler:
    """Gives a photo's "features" [side, side, 384] or "image" [size, size, 3] or both, and its "labels" [classes].

    With them come the "target" class to remove, a mask of random "boxes" [128, 128], and one of that class from the
    "prior" [32, 32]. A photo of no class has a target one past the last class, and its prior is the empty mask.
    "annotated" [classes] is 0 for a class that the photo's dataset lacks.

    Under supervision there are also the "masks" [side, side, classes] of the classes that are "masked" [classes], and
    each patch's "emphasis" [side, side, 1], which is greater on small objects.
    """

    def __init__(self, photos: LabelledPhotos, prior: Prior, by_class: float) -> None:
        self._photos, self._prior, self._by_class = photos, prior, by_class
        self._shows = np.column_stack([photos.labels > 0, ~photos.labels.any(axis=1)])
        self._buckets = [(target, np.flatnonzero(column)) for target, column in enumerate(self._shows.T) if any(column)]

    def __call__(self, draw: Draw) -> Sample:
        if draw.chance(self._by_class):
            target, numbers = self._buckets[draw.rng.integers(len(self._buckets))]
            number = int(draw.rng.choice(numbers))
        else:
            number = draw.index(len(self._photos))
            target = int(draw.rng.choice(np.flatnonzero(self._shows[number])))
        sample = self._photos[number]
        if "features" not in sample and draw.chance(0.5):
            sample["image"] = sample["image"][:, ::-1]
        if "masks" in sample and draw.chance(0.5):
            sample = {key: maps[:, ::-1] if maps.ndim == 3 else maps for key, maps in sample.items()}
        shape = self._prior(target, draw.rng) if sample["labels"].any() else np.zeros((MASK_SIDE, MASK_SIDE), np.uint8)
        return sample | {"target": np.array(target, np.int32), "boxes": random_boxes(draw.rng), "prior": shape}
