"""The one graph that removes objects, for the command line, Python, evaluation and the SavedModel.

An edit has two parts, so that one search of a photo can serve any number of removals.
"""

from functools import partial
from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.masks import foreground
from editcore.imageops.crops import image_size
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic
from editcore.inpaint.inpainter import FEATHER, Inpainter
from editcore.nn.graphs import InferenceFunction
from objrm.config import RemoveConfig
from objrm.inference.search import REFINED_SIDE, TILE_PREDICTIONS, TiledSearch, TilePredictions, whole_window

_PHOTO = tf.TensorSpec([None, None, 3], tf.uint8)
_MASK = tf.TensorSpec([None, None], tf.uint8)
_CHOSEN = tf.TensorSpec([None], tf.bool)


class Edit(NamedTuple):
    """uint8: the photo [height, width, 3], and two masks [height, width] of 0 and 255."""

    image: Tensor
    changed: Tensor
    objects: Tensor


class Editor:
    def __init__(self, search: TiledSearch, inpainter: Inpainter) -> None:
        self._search, self.inpainter = search, inpainter
        self.networks = [search.backbone, search.masker, *inpainter.networks]
        self.search = InferenceFunction(search.predict, [_PHOTO])
        widths = (FEATHER, 0, search.settings.rim)
        fills = {width: InferenceFunction(partial(self._fill, feather=width), [_PHOTO, _MASK]) for width in widths}
        self.fill, self.fill_exactly, self._fill_found = (fills[width] for width in widths)
        self.erase = InferenceFunction(self._erase, [_PHOTO, TILE_PREDICTIONS, _CHOSEN])

    def _erase(self, photo: Tensor, predictions: TilePredictions, chosen: Tensor) -> Edit:
        """Remove what `search` saw of the classes for which `chosen` is true."""
        objects, hole = self._search.masks(predictions, chosen, image_size(photo))
        return self._fill_found(photo, tf.cast(hole, tf.uint8))._replace(objects=255 * tf.cast(objects, tf.uint8))

    def _fill(self, photo: Tensor, mask: Tensor, *, feather: int) -> Edit:
        """Remove what a uint8 mask covers."""
        hole = foreground(tf.cast(mask, tf.int32), keras.ops)
        return Edit(*self.inpainter.fill(photo, hole, feather), 255 * tf.cast(hole, tf.uint8))


class SingleStageEditor:
    """Figure 1b's generator sees every class everywhere, and changes everything. Its change is enlarged to fit."""

    def __init__(self, config: RemoveConfig, generator: keras.Layer) -> None:
        self._generator, self._size, self._classes = generator, config.inpainter.size, len(config.classes)
        self.networks = [generator]
        self.erase = InferenceFunction(self._erase, [_PHOTO, TILE_PREDICTIONS, _CHOSEN])

    def search(self, photo: Tensor) -> TilePredictions:
        return TilePredictions(
            whole_window(image_size(photo)),
            tf.ones([1, 1, 1, self._classes]),
            tf.zeros([1, REFINED_SIDE, REFINED_SIDE, 3]),
        )

    def _erase(self, photo: Tensor, predictions: TilePredictions, chosen: Tensor) -> Edit:
        small, planes = (
            resize_bicubic(photo, [self._size] * 2),
            tf.reshape(tf.cast(chosen, tf.float32), [1, self._classes]),
        )
        redrawn = self._generator(normalize(small)[None], planes)[0]
        image = tf.cast(photo, tf.float32) + resize_bicubic(denormalize(redrawn) - small, image_size(photo))
        everything = tf.fill(image_size(photo), tf.constant(255, tf.uint8))
        return Edit(quantize(image), everything, everything)
