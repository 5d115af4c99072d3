"""Which objects to translate: those under a mask, in boxes, at clicks, or of a class. Each way gives an instance map.

All of it works on a `working_copy` of the photo, which bounds the memory. But for clicks, it runs in a graph too.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from scipy import ndimage
from tensorflow import Tensor

from data_prep.classes import class_numbers
from data_prep.thresholds import foreground, has_instance_ids
from editcore.imageops.crops import image_size, sample_window
from editcore.imageops.morphology import connected_components, instance_ids
from editcore.imageops.pixels import quantize
from editcore.imageops.resize import nearest_cells, resize_nearest, size_within
from editcore.nn.graphs import INSTANCES, PHOTO, PURE, InferenceFunction
from editcore.run import Run
from editcore.segment.boxes import boxes_to_instances
from editcore.segment.classes.search import TiledSearch, shipped_search
from editcore.segment.detect import Patches
from editcore.segment.objects import Object, Point
from editcore.segment.picking import Picker
from editcore.segment.sources import BoxMasks, FromAnnotations, GrabCutMasks
from editcore.segment.stage import box_mask
from instamask.config import TranslateConfig
from instamask.inference.occlusion import with_occluders, without_close_ups
from instamask.masks.sources import CosegMasks

_LARGEST = 2048  # pixels along the working copy's longer side
_GAP = 1  # parts of a mask this many 256ths of the photo from a common point are one object
_CLOSER = 3  # a click is also looked at in a window this many times smaller than the photo
_without_close_ups = InferenceFunction(without_close_ups, [INSTANCES], PURE)


def working_copy(photo: Tensor) -> Tensor:
    size = size_within(image_size(photo), _LARGEST)
    whole = tf.reduce_max(image_size(photo)) <= _LARGEST
    thinned = partial(sample_window, photo, tf.zeros_like(size), image_size(photo), 2 * _LARGEST)
    return tf.cond(whole, lambda: photo, lambda: quantize(tf.image.resize(thinned(), size, "area")))


class Finder:
    def __init__(self, run: Run, mask_run: str | Path | None) -> None:
        self._config, self._run, self._mask_run = run.config(TranslateConfig), run, mask_run

    @cached_property
    def coseg(self) -> CosegMasks:
        """Cosegmentation, with both classes' prototypes from training."""
        return CosegMasks(self._run.finder_file)

    @cached_property
    def box_masks(self) -> FromAnnotations:
        """Boxes are filled for a run that knows only such masks, or none. For any other, Deep GrabCut refines them."""
        if self._mask_run or self._config.supervision == "grabcut":
            return GrabCutMasks(self._mask_run or self._config.mask_run)
        return BoxMasks() if self._config.supervision in ("box", "none") else GrabCutMasks()

    @property
    def networks(self) -> list[keras.Layer]:
        closure = self.box_masks.grabcut.closure if isinstance(self.box_masks, GrabCutMasks) else PURE
        if self._config.per_object:
            closure += self.coseg.stage.closure
        if self._config.finder == "coco":
            closure += self._search.closure
        elif self._config.has_masks:
            closure += self.coseg.cosegmenter.closure
        return list(closure.networks)

    def of_class(self, copy: Tensor, number: Tensor) -> Tensor:
        """To a model without masks, the whole photo is one object."""
        if not self._config.has_masks:
            return tf.ones(image_size(copy), tf.int32)
        if self._config.finder == "coco":
            return self._detected(copy, number)
        cosegmenter = self.coseg.cosegmenter
        prototypes = np.stack([cosegmenter.prototypes[name] for name in self._config.classes])
        found = cosegmenter.search(copy, tf.gather(prototypes, number), tf.gather(prototypes, 1 - number))
        return self._split(copy, found, recut=True) if self.coseg.finds_objects else found

    def without_close_ups(self, instances: Tensor) -> Tensor:
        """With -1 on them, unless the model redraws whole photos."""
        return _without_close_ups(instances) if self._config.per_object else instances

    def with_occluders(self, copy: Tensor, instances: Tensor) -> Tensor:
        """With -1 on what stands in front. Only a model that changes outlines could cover that."""
        return self._with_occluders(copy, instances) if self._config.model == "objects" else instances

    @cached_property
    def _with_occluders(self) -> InferenceFunction:
        stage = self.coseg.stage
        return InferenceFunction(partial(with_occluders, stage), [PHOTO, INSTANCES], stage.closure)

    def in_mask(self, copy: Tensor, mask: Tensor) -> Tensor:
        """A mask's own ids if it has several. Else its connected components, with touching objects told apart."""
        levels = tf.cast(resize_nearest(mask, image_size(copy)), tf.int32)

        def found() -> Tensor:
            return self._split(copy, connected_components(foreground(levels, keras.ops), _GAP), recut=False)

        return tf.cond(has_instance_ids(levels, keras.ops), lambda: levels, found)

    def in_boxes(self, copy: Tensor, boxes: Tensor, photo_size: Tensor) -> Tensor:
        """The `boxes` are in the pixels of the photo itself."""
        scale = tf.tile(tf.cast(image_size(copy) / photo_size, tf.float32)[::-1], [2])
        segment = self.box_masks.segment
        return boxes_to_instances(scale * boxes, image_size(copy), lambda _, *box: (segment(copy, *box), box[0]))

    def at(self, copy: Tensor, point: Point) -> Object | None:
        """The object at a `point` of the working copy."""
        size, stage = np.array(copy.shape[:2], np.int32), self.coseg.stage
        closer = np.minimum(size, max(int(size.max()) // _CLOSER, stage.size))
        around = np.clip(np.array(point[::-1], np.int32) - closer // 2, 0, size - closer)
        nowhere, windows = tf.zeros([1, 1, 1], tf.bool), ((0 * size, size), (around, closer))
        looks = [stage.patches(copy, start, sides, nowhere) for start, sides in windows]
        return Picker(stage, copy).at(point, Patches(*(tf.concat(part, 0) for part in zip(*looks, strict=True))), [])

    @cached_property
    def _search(self) -> TiledSearch:
        return shipped_search(self.coseg.stage)

    def _detected(self, copy: Tensor, number: Tensor) -> Tensor:
        search, found = self._search, self._search.find(copy).detections
        label = tf.gather(class_numbers(self._config.classes, search.classes), number)
        found = found.where((found.labels == label) & (found.scores >= search.settings.threshold))

        def segment(index: Tensor, start: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
            logits = self.coseg.stage.cut(copy, tf.gather(found.boxes, index), tf.gather(found.cues, index))[0]
            return box_mask(logits, size)[..., 0], start

        return boxes_to_instances(found.boxes, image_size(copy), segment)

    def _split(self, copy: Tensor, instances: Tensor, *, recut: bool) -> Tensor:
        """A model of whole photos has no use for single objects."""
        if not self._config.per_object:
            return instances
        return self.coseg.split(copy, instances, instance_ids(instances), np.bool_(recut))


def joined(maps: Sequence[np.ndarray]) -> np.ndarray:
    """Several instance maps as one. Where they overlap, the last wins."""
    result = maps[0].astype(np.int32)
    for more in maps[1:]:
        result = np.where(more > 0, more + result.max(), result).astype(np.int32)
    return result


def objects_in(instances: np.ndarray, label: str, size: tuple[int, int]) -> dict[Object, int]:
    """Each object of an instance map, in a photo of `size`, with its id."""
    rows, columns = (nearest_cells(cells, pixels).numpy() for cells, pixels in zip(instances.shape, size, strict=True))

    def one(number: int, down: slice, across: slice) -> Object:
        (y0, y1), (x0, x1) = (
            np.searchsorted(cells, (part.start, part.stop)).tolist()
            for cells, part in ((rows, down), (columns, across))
        )
        return Object(label, 1.0, (x0, y0, x1, y1), size, lambda: (instances == number)[rows[y0:y1]][:, columns[x0:x1]])

    return {one(n, *place): n for n, place in enumerate(ndimage.find_objects(instances), start=1) if place}
