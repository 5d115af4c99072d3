"""Finding the classes in a photo of any size.

The mask generator predicts on the whole photo, on overlapping tiles of a large one, and on windows zoomed in on their
weak peaks. Each prediction is refined at its own scale, and they are merged by their maximum.
"""

from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, image_size
from editcore.imageops.morphology import connected_components, dilate, pamr
from editcore.imageops.pixels import normalize
from editcore.imageops.resize import resize_bicubic, resize_bilinear
from objrm.config import RemoveConfig

_CANVAS = 1024  # the tiles' maps are merged at this size at most
REFINED_SIDE = 168  # and refined and dilated at this one
_AT_ONCE = 4  # tiles that are predicted side by side, as no one operation keeps all cores busy
_SHRINKAGE = 2  # a photo that the network's input shrinks more than this is also searched in tiles
_TILES = 3  # along the side of a square photo, at most; that bounds the cost
_OVERLAP = 1.25  # a tile's side over the distance between tiles
_STRETCH = 3.0  # a whole photo that is stretched more than this is not trusted, if there are tiles
_ZOOM = 0.4  # of a tile's side
_MAX_ZOOMS = 8
_WEAK_PEAK = 0.03  # a probability of any class that is worth zooming in on
_AROUND, _CROWDED = 7, 0.35  # a peak amid this mean probability over so many cells is part of something large


class TilePredictions(NamedTuple):
    windows: Tensor
    """int32 [tiles, 2, 2]: each tile's first point, and its size."""
    probabilities: Tensor
    """[tiles, cells, cells, classes]. They are all zero for a class that the tile does not show."""
    images: Tensor
    """[tiles, REFINED_SIDE, REFINED_SIDE, 3] in [-1, 1]."""


TILE_PREDICTIONS = TilePredictions(
    tf.TensorSpec([None, 2, 2], tf.int32),
    tf.TensorSpec([None] * 4),
    tf.TensorSpec([None, REFINED_SIDE, REFINED_SIDE, 3]),
)


class TiledSearch:
    def __init__(self, config: RemoveConfig, backbone: keras.Layer, masker: keras.Layer) -> None:
        self.backbone, self.masker, self.settings = backbone, masker, config.search
        self._classes = len(config.classes)

    def predict(self, photo: Tensor) -> TilePredictions:
        """Predict every class at once, in a uint8 photo [height, width, 3]."""
        settings, size = self.settings, image_size(photo)

        @tf.function(input_signature=[TILE_PREDICTIONS.windows], autograph=False)  # traced once for both rounds
        def on_tiles(windows: Tensor) -> TilePredictions:
            tiles = tf.map_fn(
                lambda window: self._predict(crop_window(photo, window[0], window[1])),
                windows,
                fn_output_signature=(tf.float32, tf.float32),
                parallel_iterations=_AT_ONCE,
            )
            return TilePredictions(windows, *tiles)

        first = on_tiles(tile_windows(size, settings.size) if settings.present_in_tile < 1 else whole_window(size))
        second = on_tiles(zoom_windows(first.windows, first.probabilities, size))
        windows, probabilities, images = (tf.concat(parts, axis=0) for parts in zip(first, second, strict=True))
        peaks = tf.reduce_max(probabilities, axis=[1, 2], keepdims=True)
        needed = tf.where(is_whole(windows, size), settings.present, settings.present_in_tile)
        present = tf.reduce_any(peaks > needed[:, None, None, None], axis=0)
        return TilePredictions(
            windows, probabilities * tf.cast(present & (peaks > settings.present), tf.float32), images
        )

    def masks(self, predictions: TilePredictions, chosen: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Boolean masks of `size`, for the `chosen` classes: the objects, and the wider hole that leaves no rim."""
        scale = tf.minimum(_CANVAS / tf.reduce_max(size), 1)

        def scaled(points: Tensor) -> Tensor:
            return tf.cast(tf.cast(points, scale.dtype) * scale + 0.5, tf.int32)

        canvas_size = tf.maximum(scaled(size), 1)

        def merge(canvas: Tensor, tile: TilePredictions) -> Tensor:
            strongest = tf.reduce_max(tf.where(chosen, tile.probabilities, 0.0), axis=-1, keepdims=True)
            start, window = tf.unstack(scaled(tile.windows))

            def merged() -> Tensor:
                layers = tf.image.resize(self._refined(strongest, tile.images), tf.maximum(window, 1))
                return tf.maximum(canvas, crop_window(layers, -start, canvas_size))

            return tf.cond(tf.reduce_max(strongest) > 0, merged, lambda: canvas)

        blank = tf.ensure_shape(tf.zeros(tf.concat([canvas_size, [2]], axis=0)), [None, None, 2])
        layers = tf.split(tf.foldl(merge, predictions, blank), 2, axis=-1)
        objects, hole = (tf.squeeze(tf.image.resize(layer, size) > 1, 2) for layer in layers)
        return objects, objects | hole

    def _refined(self, probabilities: Tensor, image: Tensor) -> Tensor:
        """[REFINED_SIDE, REFINED_SIDE, 2]: scores that are above 1 on a tile's objects, and in their hole."""
        settings, coarse = self.settings, tf.image.resize(probabilities, [REFINED_SIDE, REFINED_SIDE])
        fine = pamr(coarse, image, settings.snapping)
        hole = dilate(tf.maximum(fine / settings.hole, coarse / settings.core), settings.margin)
        if settings.island:
            kept = connected_components(hole[..., 0] <= 1, reach=0)
            small = tf.gather(tf.math.bincount(tf.reshape(kept, [-1])) < round(settings.island * REFINED_SIDE**2), kept)
            hole = tf.maximum(hole, 2 * tf.cast(small & (kept > 0), tf.float32)[..., None])
        return tf.concat([fine / settings.mask, hole], axis=-1)

    def _predict(self, window: Tensor) -> tuple[Tensor, Tensor]:
        image = normalize(tf.clip_by_value(resize_bicubic(window, [self.settings.size] * 2), 0, 255))[None]
        features = self.backbone(image)[-1]
        probabilities = self.masker.masks(self.masker(features, image), features)
        return probabilities[0, ..., : self._classes], resize_bilinear(image, REFINED_SIDE)[0]


def whole_window(size: Tensor) -> Tensor:
    return tf.stack([tf.zeros_like(size), size])[None]


def is_whole(windows: Tensor, size: Tensor) -> Tensor:
    return tf.reduce_all(windows[:, 1] == size, axis=1)


def tile_windows(size: Tensor, input_side: int) -> Tensor:
    """The whole photo and, if it is much larger than `input_side`, overlapping tiles."""
    sides = tf.cast(size, tf.float32)
    spacing = tf.maximum(tf.sqrt(tf.reduce_prod(sides)) / _TILES, float(_SHRINKAGE * input_side))
    counts = tf.maximum(tf.cast(tf.math.ceil(sides / spacing - 1e-3), tf.int32), 1)
    tile = tf.minimum(tf.cast(_OVERLAP * sides, tf.int32) // counts, size)
    starts = tf.cast(tf.where(tf.ones(counts, tf.bool)), tf.int32) * (size - tile) // tf.maximum(counts - 1, 1)
    tiles = tf.stack([starts, tile + tf.zeros_like(starts)], axis=1)
    adds = (tf.reduce_prod(counts) > 1) & (tf.reduce_max(sides) <= _STRETCH * tf.reduce_min(sides))
    return tf.concat([whole_window(size)[: tf.cast(adds, tf.int32)], tiles], axis=0)


def zoom_windows(windows: Tensor, probabilities: Tensor, size: Tensor) -> Tensor:
    """Small windows on the tiles' strongest small peaks: no more than 8, nor than there are tiles.

    An object of two or three patches is seldom recognised, but it mostly raises the probability of some class.
    """
    cells, tiles = probabilities.shape[1], tf.cast(~is_whole(windows, size), tf.float32)
    strongest = tf.reduce_max(probabilities, axis=-1, keepdims=True) * tiles[:, None, None, None]
    weak_peaks = tf.where(tf.nn.avg_pool2d(strongest, _AROUND, 1, "SAME") < _CROWDED, strongest, 0.0)
    places = (tf.cast(tf.where(tf.ones([cells, cells], tf.bool)), tf.float32) + 0.5) / cells
    starts, sides = tf.unstack(tf.cast(windows[:, None], tf.float32), axis=2)
    centres, side = tf.reshape(starts + places * sides, [-1, 2]), _ZOOM * tf.sqrt(tf.reduce_prod(sides[-1]))
    boxes = tf.concat([centres - side / 2, centres + side / 2], axis=1)
    count = tf.minimum(tf.cast(tf.reduce_sum(tiles), tf.int32), _MAX_ZOOMS)
    best = tf.image.non_max_suppression(boxes, tf.reshape(weak_peaks, [-1]), count, 0.3, _WEAK_PEAK)
    window = tf.clip_by_value(tf.cast(side, tf.int32) + tf.zeros_like(size), 1, size)
    corners = tf.maximum(tf.minimum(tf.cast(tf.gather(boxes, best)[:, :2], tf.int32), size - window), 0)
    return tf.stack([corners, window + tf.zeros_like(corners)], axis=1)
