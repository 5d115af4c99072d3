"""The one graph that removes objects, for the command line, Python, evaluation and the SavedModel.

An edit has two parts, so that one search of a photo can serve any number of removals.
"""

from functools import partial
from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import MOST_NUMBERS
from editcore.graphs import Graph
from editcore.inpaint.filler import RIM, Filler
from editcore.layers import signed, unsigned
from editcore.windows import extent, resample
from objrm.config import RemoveConfig
from objrm.finder import FINE, SIGHTINGS, Finder, Sightings
from objrm.views import whole_view

_PHOTO = tf.TensorSpec([None, None, 3], tf.uint8)
_MASK = tf.TensorSpec([None, None], tf.uint8)
_CHOSEN = tf.TensorSpec([None], tf.bool)


class Edit(NamedTuple):
    """uint8, at the photo's size; masks are 0 or 255."""

    image: Tensor
    changed: Tensor
    objects: Tensor


class Editor:
    def __init__(self, finder: Finder, filler: Filler) -> None:
        self._finder, self.filler = finder, filler
        self.networks = [finder.backbone, finder.masker, filler.network]
        self.search = Graph(finder.search, [_PHOTO])
        rims = (RIM, 0, finder.settings.rim)
        fills = {rim: Graph(partial(self._fill, rim=rim), [_PHOTO, _MASK]) for rim in rims}
        self.fill, self.fill_exactly, self._fill_found = (fills[rim] for rim in rims)
        self.erase = Graph(self._erase, [_PHOTO, SIGHTINGS, _CHOSEN])

    def _erase(self, photo: Tensor, sightings: Sightings, chosen: Tensor) -> Edit:
        """Remove what `search` saw of the classes for which `chosen` is true."""
        objects, hole = self._finder.masks(sightings, chosen, extent(photo))
        return self._fill_found(photo, tf.cast(hole, tf.uint8))._replace(objects=255 * tf.cast(objects, tf.uint8))

    def _fill(self, photo: Tensor, mask: Tensor, *, rim: int) -> Edit:
        """Remove what a uint8 mask covers."""
        hole = binarised(mask)
        return Edit(*self.filler.fill(photo, hole, rim), 255 * tf.cast(hole, tf.uint8))


class SingleStageEditor:
    """Figure 1b's generator sees every class everywhere, and changes everything. Its change is enlarged to fit."""

    def __init__(self, config: RemoveConfig, generator: keras.Layer) -> None:
        self._generator, self._size, self._classes = generator, config.inpainter.size, len(config.classes)
        self.networks = [generator]
        self.erase = Graph(self._erase, [_PHOTO, SIGHTINGS, _CHOSEN])

    def search(self, photo: Tensor) -> Sightings:
        return Sightings(whole_view(extent(photo)), tf.ones([1, 1, 1, self._classes]), tf.zeros([1, FINE, FINE, 3]))

    def _erase(self, photo: Tensor, sightings: Sightings, chosen: Tensor) -> Edit:
        small, planes = resample(photo, [self._size] * 2), tf.reshape(tf.cast(chosen, tf.float32), [1, self._classes])
        redrawn = self._generator(signed(small)[None], planes)[0]
        image = tf.cast(photo, tf.float32) + resample(unsigned(redrawn) - small, extent(photo))
        everything = tf.fill(extent(photo), tf.constant(255, tf.uint8))
        return Edit(tf.saturate_cast(tf.round(image), tf.uint8), everything, everything)


def binarised(mask: Tensor) -> Tensor:
    """A mask whose values stay under 128 numbers its objects. Any other is cut at half its peak, to drop a halo."""
    levels = tf.cast(mask, tf.int32)
    peak = tf.reduce_max(levels)
    return levels > tf.where(peak <= MOST_NUMBERS, 0, peak // 2)
