"""What the translator trains on: each class's framed objects, or its whole photos, with their masks."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from skimage import measure
from tensorflow import Tensor

from data_prep.geometry import bounding_box, longer_side, resize_area
from data_prep.records import Instance, Record
from data_prep.sampling import Sampler
from editbase.cache import cached_image
from editbase.errors import UserError
from editbase.store import DiskArrayStore
from editcore.imageops.pixels import quantize
from editcore.inpaint.inpainter import Inpainter
from editcore.nn.backbones import Dino
from editcore.nn.graphs import MASK, PHOTO, InferenceFunction
from editcore.segment.sources import MaskSource
from instamask.config import TranslateConfig
from instamask.inference.frames import MARGIN, Frame
from instamask.training.partners import assign_partners, exemplars, most_typical
from instamask.training.samples import PHOTO_ROOM, Cutout, Direction, PairSampler, PhotoSampler

_CLOSE_UP = 0.35  # of `edge_contact`
ROOM = 1.125
"""A cutout is this much wider than its frame, so that samples can be zoomed and shifted."""


class CutoutMaker:
    """Without an `inpainter`, objects keep their shapes, and a cutout's background is the photo itself."""

    def __init__(self, config: TranslateConfig, inpainter: Inpainter | None, store: DiskArrayStore) -> None:
        self._config, self._method, self._store = config, inpainter and inpainter.fingerprint, store
        self._fill = inpainter and InferenceFunction(
            lambda photo, mask: inpainter.fill(photo, inpainter.grow(mask)), [PHOTO, MASK]
        )
        self._frame = InferenceFunction(self._framed, [PHOTO, MASK, PHOTO])

    def __call__(self, photo: np.ndarray, objects: np.ndarray, instances: Sequence[Instance]) -> list[Cutout]:
        """Those of a map's objects that are large enough, by their annotated boxes if they have any."""
        smallest, hole = self._config.smallest_object, objects > 0
        masks = {number: objects == number for number in np.unique(objects[hole])}
        found = (Instance("", bounding_box(objects == n + 1)) for n in range(len(instances), objects.max()))
        instances = [*instances, *found]
        chosen = [n for n in masks if not instances[n - 1].crowd and longer_side(instances[n - 1].box) >= smallest]
        background = self._background(photo, hole) if chosen else photo
        cutouts = []
        for mask in (masks[number] for number in chosen):
            front, back = (self._store.put(layers.numpy()) for layers in self._frame(photo, mask, background))
            whole = longer_side(bounding_box(mask)) >= 1.4 * smallest and is_isolated(mask, hole)
            close_up = longer_side(bounding_box(mask)) >= 3 * smallest and edge_contact(mask) > _CLOSE_UP
            cutouts.append(Cutout(front, back, whole, close_up))
        return cutouts

    def _background(self, photo: np.ndarray, hole: np.ndarray) -> np.ndarray:
        if not (self._method and (fill := self._fill)):
            return photo
        return cached_image("fills", self._method, [photo, hole], lambda: fill(photo, hole).numpy())

    def _framed(self, photo: Tensor, mask: Tensor, background: Tensor) -> list[Tensor]:
        frame, size = Frame.around(mask, MARGIN * ROOM), round(self._config.size * ROOM)
        front, back = (frame.view(picture, size) for picture in (photo, background))
        front = tf.concat([front, frame.mask(mask, size)], axis=-1)
        return [quantize(layers) for layers in (front, back)]


def is_isolated(mask: np.ndarray, others: np.ndarray) -> bool:
    """Whether an object is nearly one piece, and barely touches `others` or the photo's edge."""
    pieces = np.bincount(measure.label(mask)[mask])
    rim = cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > mask
    return bool(
        pieces.max() > 0.9 * pieces.sum() and others[rim].sum() < 0.15 * rim.sum() and edge_contact(mask) < 0.12
    )


def edge_contact(mask: np.ndarray) -> float:
    """The length along which an object touches the photo's edge, over its longer side."""
    on_edge = sum(strip.any(axis=0).sum() for strip in (mask[:2], mask[-2:], mask.T[:2], mask.T[-2:]))
    return on_edge / longer_side(bounding_box(mask))


class TrainingSet:
    """`add` both classes in the config's order, then `finish`. `data_stats` counts what was used and left out."""

    sampler: Sampler

    def __init__(self, config: TranslateConfig, masks: MaskSource, inpainter: Inpainter | None) -> None:
        self._config, self._masks, self.inpainter = config, masks, inpainter
        self._store = DiskArrayStore()
        self._cut = CutoutMaker(config, inpainter, self._store) if config.per_object else self._whole
        self._pieces: list[Sequence[Any]] = []
        self.data_stats: dict[str, int] = {}

    def add(self, name: str, records: Sequence[Record], other_counts: dict[str, int]) -> None:
        pieces: list[Any] = []
        counts: Counter[str] = Counter()
        for record, photo, objects in self._masks.of_records(records, name):
            if self._config.has_masks and not objects.any():
                counts["photos left out for an empty mask"] += 1
                continue
            pieces += (found := self._cut(photo, objects, record.objects(name)))
            counts["photos trained on" if found else "photos left out for having only small objects or crowds"] += 1
        counts |= Counter(other_counts | {"objects": len(pieces) * self._config.per_object})
        summary = "; ".join(f"{count} {what}" for what, count in counts.items())
        if len(pieces) < 2:
            raise UserError(f"Too little of {name} is left to train on: {summary}.")
        print(f"{name}: {summary}", flush=True)
        self._pieces.append(pieces)
        self.data_stats |= {f"{name}: {what}": count for what, count in counts.items()}

    def finish(self) -> None:
        config = self._config
        if not config.per_object:
            self.sampler = PhotoSampler(self._pieces, config.size)
            return
        dino, directions = Dino([12], shared=True), []
        for to, name in enumerate(config.classes):
            sources, models = self._pieces[1 - to], exemplars(self._pieces[to], config.exemplar_share, dino)
            partners, cut = assign_partners(sources, models), [n for n, one in enumerate(sources) if one.close_up]
            if config.close_ups and cut and (near := [one for one in self._pieces[to] if one.close_up]):
                near = most_typical(near, dino)[: math.ceil(config.exemplar_share * len(near))]
                partners[cut] = len(models) + assign_partners([sources[n] for n in cut], near)
                models += near
            directions.append(Direction(sources, models, partners))
            self.data_stats[f"{name}: exemplars"] = len(models)
        self.sampler = PairSampler(directions, config.size, config.distortion)

    def _whole(self, photo: np.ndarray, objects: np.ndarray, instances: Sequence[Instance]) -> list[Any]:
        side = round(PHOTO_ROOM * self._config.size)
        return [self._store.put(resize_area(np.dstack([photo, 255 * (objects > 0).astype(np.uint8)]), side, side))]
