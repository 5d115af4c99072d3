"""From one class's photos to the framed objects that the translator trains on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import tensorflow as tf
from skimage import measure
from tensorflow import Tensor
from tqdm import tqdm

from data_prep.cache import cached_image
from data_prep.geometry import bounding_box, longer_side
from data_prep.images import read_photo
from data_prep.records import Record
from editcore.inpaint.filler import Filler
from instamask.config import TranslateConfig
from instamask.frames import MARGIN, Frame
from instamask.masks import MaskSource

ROOM = 1.125
"""A cutout is this much wider than its frame, so that samples can be zoomed and shifted."""

_PHOTO, _MASK = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.bool)


@dataclass(frozen=True)
class Cutout:
    layers: np.ndarray
    """uint8, square: the photo's RGB, this object's mask, and the RGB of the photo with the whole class removed."""
    whole: bool
    """Large, in one piece, and touching neither its kin nor the photo's edge."""


class Cutter:
    def __init__(self, config: TranslateConfig, masks: MaskSource, filler: Filler) -> None:
        self._config, self._masks, self._method = config, masks, filler.method
        self._fill = tf.function(filler.__call__, input_signature=[_PHOTO, _MASK], autograph=False)
        self._frame = tf.function(self._framed, input_signature=[_PHOTO, _MASK, _PHOTO], autograph=False)

    def cutouts(self, records: Sequence[Record], name: str) -> tuple[list[Cutout], Counter[str]]:
        """The objects of a class, and how many photos were used, or left out for what reason."""
        cutouts: list[Cutout] = []
        counts: Counter[str] = Counter()
        for record in tqdm(records, desc=f"Masking {name}", unit="photo", mininterval=1):
            found, outcome = self._of_photo(record, name)
            cutouts += found
            counts[f"photos {outcome}"] += 1
        return cutouts, counts

    def _of_photo(self, record: Record, name: str) -> tuple[list[Cutout], str]:
        numbers = [
            number
            for number, instance in enumerate(record.objects(name), start=1)
            if not instance.crowd and longer_side(instance.box) >= self._config.smallest_object
        ]
        if not numbers:
            return [], "left out for having only small objects or crowds"
        photo = read_photo(record.path).pixels
        objects = self._masks.of_record(photo, record, name)
        cutouts = list(self._of_objects(photo, objects, numbers))
        return cutouts, "trained on" if cutouts else "left out for an empty mask"

    def _of_objects(self, photo: np.ndarray, objects: np.ndarray, numbers: list[int]) -> Iterator[Cutout]:
        hole = objects > 0
        background = cached_image("fills", self._method, [photo, hole], lambda: self._fill(photo, hole).numpy())
        for number in numbers:
            if (mask := objects == number).any():
                large = longer_side(bounding_box(mask)) >= 1.4 * self._config.smallest_object
                yield Cutout(self._frame(photo, mask, background).numpy(), large and stands_free(mask, hole))

    def _framed(self, photo: Tensor, mask: Tensor, background: Tensor) -> Tensor:
        frame, size = Frame.around(mask, MARGIN * ROOM), round(self._config.size * ROOM)
        layers = [frame.image(photo, size), frame.mask(mask, size), frame.image(background, size)]
        return tf.saturate_cast(tf.round(tf.concat(layers, axis=-1)), tf.uint8)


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
