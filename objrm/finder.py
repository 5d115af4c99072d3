"""The mask generator at work on a photo of any size: it looks at each view, and their maps are merged."""

from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import rescaled, signed
from editcore.snapping import snapped
from editcore.windows import cut, extent, grown, number_regions, resample
from objrm.config import RemoveConfig
from objrm.views import close_ups, is_whole, tiled_views, whole_view

_CANVAS = 1024  # views' maps are merged at this size at most
FINE = 168  # and snapped and grown at this one
_AT_ONCE = 4  # views that are looked at side by side, as no one operation keeps all cores busy


class Sightings(NamedTuple):
    windows: Tensor
    maps: Tensor
    """[views, cells, cells, classes]: probabilities, which are all zero for a class that the view does not show."""
    pictures: Tensor
    """[views, FINE, FINE, 3] in [-1, 1]."""


SIGHTINGS = Sightings(
    tf.TensorSpec([None, 2, 2], tf.int32), tf.TensorSpec([None] * 4), tf.TensorSpec([None, FINE, FINE, 3])
)


class Finder:
    def __init__(self, config: RemoveConfig, backbone: keras.Layer, masker: keras.Layer) -> None:
        self.backbone, self.masker, self.settings = backbone, masker, config.search
        self._classes = len(config.classes)

    def search(self, photo: Tensor) -> Sightings:
        """Look for every class at once."""
        settings, size = self.settings, extent(photo)

        @tf.function(input_signature=[SIGHTINGS.windows], autograph=False)  # traced once for both rounds
        def seen(windows: Tensor) -> Sightings:
            views = tf.map_fn(
                lambda window: self._look(cut(photo, window[0], window[1])),
                windows,
                fn_output_signature=(tf.float32, tf.float32),
                parallel_iterations=_AT_ONCE,
            )
            return Sightings(windows, *views)

        first = seen(tiled_views(size, settings.size) if settings.present_in_tile < 1 else whole_view(size))
        second = seen(close_ups(first.windows, first.maps, size))
        windows, maps, pictures = (tf.concat(parts, axis=0) for parts in zip(first, second, strict=True))
        peaks = tf.reduce_max(maps, axis=[1, 2], keepdims=True)
        needed = tf.where(is_whole(windows, size), settings.present, settings.present_in_tile)
        present = tf.reduce_any(peaks > needed[:, None, None, None], axis=0)
        return Sightings(windows, maps * tf.cast(present & (peaks > settings.present), tf.float32), pictures)

    def masks(self, sightings: Sightings, chosen: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        """Boolean masks of `size`, for the `chosen` classes: the objects, and the wider hole that leaves no outline."""
        scale = tf.minimum(_CANVAS / tf.reduce_max(size), 1)

        def scaled(points: Tensor) -> Tensor:
            return tf.cast(tf.cast(points, scale.dtype) * scale + 0.5, tf.int32)

        canvas_size = tf.maximum(scaled(size), 1)

        def merge(canvas: Tensor, view: Sightings) -> Tensor:
            belief = tf.reduce_max(tf.where(chosen, view.maps, 0.0), axis=-1, keepdims=True)
            start, window = tf.unstack(scaled(view.windows))

            def merged() -> Tensor:
                layers = tf.image.resize(self._outlines(belief, view.pictures), tf.maximum(window, 1))
                return tf.maximum(canvas, cut(layers, -start, canvas_size))

            return tf.cond(tf.reduce_max(belief) > 0, merged, lambda: canvas)

        blank = tf.ensure_shape(tf.zeros(tf.concat([canvas_size, [2]], axis=0)), [None, None, 2])
        layers = tf.split(tf.foldl(merge, sightings, blank), 2, axis=-1)
        objects, hole = (tf.squeeze(tf.image.resize(layer, size) > 1, 2) for layer in layers)
        return objects, objects | hole

    def _outlines(self, belief: Tensor, picture: Tensor) -> Tensor:
        """Two layers, which are above 1 on a view's objects and in their hole."""
        settings, coarse = self.settings, tf.image.resize(belief, [FINE, FINE])
        fine = snapped(coarse, picture, settings.snapping)
        hole = grown(tf.maximum(fine / settings.hole, coarse / settings.core), settings.margin)
        if settings.island:
            kept = number_regions(hole[..., 0] <= 1, reach=0)
            small = tf.gather(tf.math.bincount(tf.reshape(kept, [-1])) < round(settings.island * FINE**2), kept)
            hole = tf.maximum(hole, 2 * tf.cast(small & (kept > 0), tf.float32)[..., None])
        return tf.concat([fine / settings.mask, hole], axis=-1)

    def _look(self, window: Tensor) -> tuple[Tensor, Tensor]:
        image = signed(tf.clip_by_value(resample(window, [self.settings.size] * 2), 0, 255))[None]
        features = self.backbone(image)[-1]
        maps = self.masker.masks(self.masker(features, image), features)
        return maps[0, ..., : self._classes], rescaled(image, FINE)[0]
