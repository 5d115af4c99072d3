"""Objects cut out by a jittered box, with their masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from data_prep.geometry import bounding_box, cut, resized
from data_prep.images import read_photo
from data_prep.records import Record
from data_prep.sampling import Draw, Sample, recoloured
from data_prep.shelf import shelving
from instamask.grabcut.config import GrabCutConfig
from instamask.outlines import settle_void


class BoxSampler:
    """A sample holds, for each size, another object: RGB, the target, and each pixel's weight in the loss."""

    def __init__(self, records: Sequence[Record], config: GrabCutConfig, *, augment: bool = True) -> None:
        self._config, self._augment = config, augment
        self._objects = [
            (record, number)
            for record in records
            for number, instance in enumerate(record.instances)
            if instance.outline and not instance.crowd
        ]
        self._layers = shelving(self._read)

    def __len__(self) -> int:
        return len(self._objects)

    def __call__(self, draw: Draw) -> Sample:
        return {
            str(size): self._crop(self._layers(draw.index(len(self), stream)), size, draw)
            for stream, size in enumerate(self._config.sizes)
        }

    def _read(self, index: int) -> np.ndarray:
        """The object with ample room around it: its pixels, and its target and weight."""
        record, number = self._objects[index]
        photo, instance = read_photo(record.path).pixels, record.instances[number]
        assert instance.outline
        target, weight = settle_void(instance.outline.draw(*photo.shape[:2]))
        x0, y0, x1, y1 = map(round, instance.box)
        room = max(x1 - x0, y1 - y0) // 2 + 8
        around = np.s_[max(y0 - room, 0) : y1 + room, max(x0 - room, 0) : x1 + room]
        return np.dstack([photo[around], target[around], weight[around]])

    def _crop(self, layers: np.ndarray, size: int, draw: Draw) -> np.ndarray:
        rng, (height, width), planes = draw.rng, layers.shape[:2], cv2.split(layers)
        image, labels = cv2.merge(planes[:3]), cv2.merge(planes[3:])
        if self._augment and draw.chance(0.5):
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-20, 20), 1)
            image = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
            labels = cv2.warpAffine(labels, turn, (width, height))
        solid = labels[..., 0] > 127
        box = np.array(bounding_box(solid) if solid.any() else (0, 0, width, height), float)
        sides = np.tile(box[2:] - box[:2], 2)
        if self._augment:  # people draw boxes loose more often than tight
            slack = np.maximum(rng.normal(0.3, 1, 4), -1.5) * self._config.jitter * rng.random() ** 2
            box += slack * sides * (-1, -1, 1, 1)
        x0, y0, x1, y1 = np.round(box + self._config.margin * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)).astype(
            int
        )
        window = (x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))
        image, labels = cut(image, window), cut(labels, window)
        if self._augment:
            if draw.chance(0.5) and (scale := rng.uniform(0.2, 0.8) * size / max(image.shape[:2])) < 1:
                image = resized(image, *(max(round(side * scale), 4) for side in image.shape[:2]))
            image = recoloured(image, draw, 1.3)
            if draw.chance(0.5):
                image, labels = cv2.flip(image, 1), cv2.flip(labels, 1)
        return cv2.merge([*cv2.split(resized(image, size, size)), *cv2.split(cv2.resize(labels, (size, size)))])
