"""From a photo and its object map to the framed objects that the translator trains on."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from skimage import measure
from tensorflow import Tensor

from data_prep.cache import cached_image
from data_prep.geometry import bounding_box, longer_side
from data_prep.records import Instance
from data_prep.shelf import Shelf
from editcore.graphs import Graph
from editcore.inpaint.filler import Filler
from instamask.config import TranslateConfig
from instamask.frames import MARGIN, Frame

ROOM = 1.125
"""A cutout is this much wider than its frame, so that samples can be zoomed and shifted."""

_PHOTO, _MASK = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.bool)


@dataclass(frozen=True)
class Cutout:
    front: ArrayLike
    """uint8, square: the photo's RGB, and this object's mask."""
    back: ArrayLike
    """The RGB of the photo with the whole class removed."""
    whole: bool
    """Large, in one piece, and touching neither its kin nor the photo's edge."""


class Cutter:
    """Without a `filler`, objects keep their outlines, and a cutout's background is the photo itself."""

    def __init__(self, config: TranslateConfig, filler: Filler | None, shelf: Shelf) -> None:
        self._config, self._method, self._shelf = config, filler and filler.method, shelf
        self._fill = filler and Graph(filler.__call__, [_PHOTO, _MASK])
        self._frame = Graph(self._framed, [_PHOTO, _MASK, _PHOTO])

    def __call__(self, photo: np.ndarray, objects: np.ndarray, instances: Sequence[Instance]) -> list[Cutout]:
        """Those of a map's objects that are large enough, by their annotated boxes if they have any."""
        smallest, hole = self._config.smallest_object, objects > 0
        masks = {number: objects == number for number in np.unique(objects[hole])}
        instances = instances or [Instance("", bounding_box(objects == n + 1)) for n in range(objects.max())]
        chosen = [n for n in masks if not instances[n - 1].crowd and longer_side(instances[n - 1].box) >= smallest]
        background = self._background(photo, hole) if chosen else photo
        cutouts = []
        for mask in (masks[number] for number in chosen):
            front, back = (self._shelf.put(layers.numpy()) for layers in self._frame(photo, mask, background))
            whole = longer_side(bounding_box(mask)) >= 1.4 * smallest and stands_free(mask, hole)
            cutouts.append(Cutout(front, back, whole))
        return cutouts

    def _background(self, photo: np.ndarray, hole: np.ndarray) -> np.ndarray:
        if not (self._method and (fill := self._fill)):
            return photo
        return cached_image("fills", self._method, [photo, hole], lambda: fill(photo, hole).numpy())

    def _framed(self, photo: Tensor, mask: Tensor, background: Tensor) -> list[Tensor]:
        frame, size = Frame.around(mask, MARGIN * ROOM), round(self._config.size * ROOM)
        front, back = (frame.view(frame.window(picture), size) for picture in (photo, background))
        front = tf.concat([front, frame.mask(mask, size)], axis=-1)
        return [tf.saturate_cast(tf.round(layers), tf.uint8) for layers in (front, back)]


def stands_free(mask: np.ndarray, herd: np.ndarray) -> bool:
    """Whether an object is nearly one piece, and barely touches the rest of `herd` or the photo's edge."""
    pieces = np.bincount(measure.label(mask)[mask])
    rim = cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > mask
    on_edge = sum(strip.any(axis=0).sum() for strip in (mask[:2], mask[-2:], mask.T[:2], mask.T[-2:]))
    return bool(
        pieces.max() > 0.9 * pieces.sum()
        and herd[rim].sum() < 0.15 * rim.sum()
        and on_edge < 0.12 * longer_side(bounding_box(mask))
    )
