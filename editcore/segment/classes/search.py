"""Finding the classes in a photo of any size.

The class maps and the box head are computed on the whole photo, on overlapping tiles of a large one, and on windows
zoomed in on their weak peaks. The object stage makes objects of them. What no object explains is cut along the maps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import resize_area, size_within
from editcore.checkpoint import load_variables, named_variables
from editcore.imageops.crops import crop_window, image_size
from editcore.imageops.morphology import connected_components, dilate, pamr
from editcore.imageops.pixels import network_input
from editcore.imageops.resize import resize_bilinear, upsample_mask
from editcore.nn.backbones import Dino
from editcore.nn.graphs import PHOTO, PURE, SIZE, Closure, InferenceFunction
from editcore.segment.classes.attachments import owners_of
from editcore.segment.classes.config import SHIPPED_CLASSES, Search, shipped_head_config
from editcore.segment.classes.network import DinoMasker
from editcore.segment.detect import PATCHES, Detections, Patches
from editcore.segment.stage import ObjectStage, coverage, hole_boxes, patch_shares
from editcore.segment.tiles import is_whole, tile_windows, whole_window, zoom_windows

_CANVAS = 1024  # the tiles' maps are merged at this size at most
_REFINED_SIDE = 168  # and refined and dilated at this one
_COVERED = 0.25  # of a patch, by objects that then explain it
_WELL_SEEN = 0.2  # of a tile's side: an object this long needs no zooming in
_AT_ONCE = 4  # tiles that are predicted side by side, as no one operation keeps all cores busy


class ClassMaps(NamedTuple):
    """What says where to look."""

    classes: Sequence[str]
    predict: Callable[[Tensor, Tensor], Tensor]
    """From an image [1, size, size, 3] and its features to probabilities [1, side, side, classes]."""
    backbone: int | keras.Layer
    """The block of DINO that gives the features, or another network."""
    closure: Closure
    """That of `predict`."""


class Findings(NamedTuple):
    patches: Patches
    """The probabilities are all zero for a class that the tile does not show."""
    images: Tensor
    """The tiles, [tiles, 168, 168, 3] in [-1, 1]."""
    detections: Detections
    owners: Tensor
    """For each detection, the index of the person who carries or rides it, or -1."""


class TiledSearch:
    """Without a `stage` there are no objects, and all is cut along the maps, as in the paper."""

    def __init__(self, maps: ClassMaps, settings: Search, stage: ObjectStage | None) -> None:
        self.classes, self.settings, self.stage, self._maps = tuple(maps.classes), settings, stage, maps
        self._shares_pass = stage is not None and stage.size == settings.size
        if isinstance(maps.backbone, int):
            self._blocks = sorted({maps.backbone, *(stage.blocks if stage and self._shares_pass else ())})
        self._backbone = Dino(self._blocks, shared=True) if isinstance(maps.backbone, int) else maps.backbone
        own = Closure((self.classes, settings), [self._backbone])
        self.closure = own + maps.closure + (stage.closure if stage else PURE)
        self.find = InferenceFunction(self._find, [PHOTO], self.closure)
        images = tf.TensorSpec([None, _REFINED_SIDE, _REFINED_SIDE, 3])
        self._cut_along = InferenceFunction(
            self._masks, [PATCHES.windows, PATCHES.quality, images, SIZE], Closure(settings)
        )

    def unexplained(
        self, findings: Findings, chosen: Tensor, threshold: float, size: Tensor, objects: tuple[Tensor, Tensor] | None
    ) -> Tensor:
        """[tiles, side, side]: what the `chosen` classes' maps are sure of, beside some `objects`' boxes and holes."""
        patches, size = findings.patches, tf.convert_to_tensor(size)
        maps = tf.reduce_max(tf.where(chosen, patches.probabilities, 0.0), axis=-1)
        if not self.stage:
            return maps
        if objects is not None:
            covered = coverage(patches.windows, self.stage.side, hole_boxes(objects[0], size), objects[1], size)
            maps = tf.where(covered > _COVERED, 0.0, maps)
        # Where there are tiles, the whole photo's patches are far wider than what they mark.
        fine = ~is_whole(patches.windows, size) | (tf.shape(maps)[0] == 1)
        sure = tf.cast((maps > max(self.settings.sure, threshold)) & fine[:, None, None], tf.float32)
        return maps * tf.nn.max_pool2d(sure[..., None], 3, 1, "SAME")[..., 0]

    def cut_along(self, findings: Findings, maps: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Boolean masks of `size`: of what the tiles' `maps` mark, and of the wider hole that leaves no rim."""
        return self._cut_along(findings.patches.windows, maps, findings.images, size)

    def without(self, findings: Findings, gone: np.ndarray) -> Findings:
        """With nothing found where the uint8 mask `gone` is 255."""
        patches, size = findings.patches, tf.constant(gone.shape)
        share = resize_area(gone, *size_within(gone, _CANVAS))[..., None] / np.float32(255)
        stays = tf.cast(
            patch_shares(patches.windows, patches.probabilities.shape[1], share, size) < _COVERED, tf.float32
        )
        maps = {"probabilities": stays[..., None] * patches.probabilities, "objectness": stays * patches.objectness}
        return findings._replace(patches=patches._replace(**maps))

    def _find(self, photo: Tensor) -> Findings:
        """Every class at once, in a uint8 photo [height, width, 3]."""
        settings, size = self.settings, image_size(photo)

        @tf.function(input_signature=[PATCHES.windows], autograph=False)  # traced once for both rounds
        def on_tiles(windows: Tensor) -> tuple[Tensor, ...]:
            return windows, *tf.map_fn(
                lambda window: self._predict(crop_window(photo, window[0], window[1])),
                windows,
                fn_output_signature=(tf.float32,) * 5,
                parallel_iterations=_AT_ONCE,
            )

        first = on_tiles(tile_windows(size, settings.size) if settings.present_in_tile < 1 else whole_window(size))
        small = tf.reduce_max(first[2][..., 2:] - first[2][..., :2], axis=-1, keepdims=True) < _WELL_SEEN
        second = on_tiles(zoom_windows(first[0], tf.where(small, first[1], 0.0), size))
        windows, probabilities, *boxes, images = (tf.concat(parts, 0) for parts in zip(first, second, strict=True))
        peaks = tf.reduce_max(probabilities, axis=[1, 2], keepdims=True)
        needed = tf.where(is_whole(windows, size), settings.present, settings.present_in_tile)
        present = tf.reduce_any(peaks > needed[:, None, None, None], axis=0)
        patches = Patches(windows, probabilities * tf.cast(present & (peaks > settings.present), tf.float32), *boxes)
        found = self.stage.detect(patches, size) if self.stage else Detections.none()
        return Findings(patches, images, found, owners_of(found, self.classes, settings.threshold))

    def _predict(self, window: Tensor) -> tuple[Tensor, ...]:
        """One tile's part of `Patches`, and its image."""
        image, block = network_input(window, self.settings.size), self._maps.backbone
        features = self._backbone(image)
        own = features[self._blocks.index(block) if isinstance(block, int) else -1]
        maps, small = self._maps.predict(image, own), resize_bilinear(image, _REFINED_SIDE)[0]
        if (stage := self.stage) is None:
            return maps[0], tf.zeros([1, 1, 4]), tf.zeros([1, 1]), tf.zeros([1, 1]), small
        if self._shares_pass:
            boxes = stage.boxes([features[self._blocks.index(number)] for number in stage.blocks])
        else:
            boxes = stage.look(window)
        return resize_bilinear(maps, stage.side)[0], *boxes, small

    def _masks(self, windows: Tensor, maps: Tensor, images: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Each tile's map is refined at its own scale, and they are merged by their maximum."""
        scale = tf.minimum(_CANVAS / tf.reduce_max(size), 1)

        def scaled(points: Tensor) -> Tensor:
            return tf.cast(tf.cast(points, scale.dtype) * scale + 0.5, tf.int32)

        canvas_size = tf.maximum(scaled(size), 1)

        def merge(canvas: Tensor, tile: tuple[Tensor, Tensor, Tensor]) -> Tensor:
            start, window = tf.unstack(scaled(tile[0]))

            def merged() -> Tensor:
                layers = tf.image.resize(self._refined(tile[1][..., None], tile[2]), tf.maximum(window, 1))
                return tf.maximum(canvas, crop_window(layers, -start, canvas_size))

            return tf.cond(tf.reduce_max(tile[1]) > 0, merged, lambda: canvas)

        blank = tf.ensure_shape(tf.zeros(tf.concat([canvas_size, [2]], axis=0)), [None, None, 2])
        layers = tf.split(tf.foldl(merge, (windows, maps, images), blank), 2, axis=-1)
        objects, hole = (upsample_mask(layer / 2, size)[..., 0] for layer in layers)
        return objects, objects | hole

    def _refined(self, probabilities: Tensor, image: Tensor) -> Tensor:
        """[168, 168, 2]: scores that are above 1 on a tile's objects, and in their hole."""
        settings, coarse = self.settings, tf.image.resize(probabilities, [_REFINED_SIDE, _REFINED_SIDE])
        fine = pamr(coarse, image, settings.snapping)
        hole = dilate(tf.maximum(fine / settings.hole, coarse / settings.core), settings.margin)
        if settings.island:
            kept = connected_components(hole[..., 0] <= 1, reach=0)
            small = tf.gather(
                tf.math.bincount(tf.reshape(kept, [-1])) < round(settings.island * _REFINED_SIDE**2), kept
            )
            hole = tf.maximum(hole, 2 * tf.cast(small & (kept > 0), tf.float32)[..., None])
        return tf.concat([fine / settings.mask, hole], axis=-1)


def shipped_search(stage: ObjectStage) -> TiledSearch:
    """For COCO's 80 classes."""
    config = shipped_head_config()
    load_variables(SHIPPED_CLASSES, named_variables(head := DinoMasker(len(config.classes), config.width)))
    maps = ClassMaps(
        config.classes,
        lambda image, features: tf.sigmoid(head(features, image)),
        config.dino_block,
        Closure(config, [head]),
    )
    return TiledSearch(maps, config.search, stage)
