"""A network's fill at the photo's own size: the network's colours and edges, with the photo's texture.

The network sees a window scaled down, and even at that size its textures are faint. So all but the coarse structure of
its picture is replaced, cell by cell, by that of a matching patch of the full-size photo.
"""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.detail import ShiftField, cell_places, gaussian_blur
from editcore.imageops.resize import nearest_cells
from editcore.imageops.sparse import LazyUpsample, Points
from editcore.inpaint.matching import CELLS, Cells, resized

_COARSE = 3.0  # the blur, in the network's pixels, that parts structure from texture
_EDGE = 4.0  # from this slope along one direction, in levels a pixel, the network has drawn an edge
_ENLARGED = 4.0  # a window that is enlarged less keeps a share of the network's own texture
_SAMPLES = 8  # along a cell's side, to measure its grain
_LIMIT, _EDGE_LIMIT = 5.0, 24.0  # of borrowed texture: in multiples of the grain, and in levels along an edge
_BENDING, _DITHER = 0.4, 0.04  # of the cells' borders, in cells


class TexturedFill:
    """`picture` is float [side, side, 3] in 0 to 255: the window of `start` and `size` of a uint8 `photo`, filled.

    `hole` [side, side, 1] is 1 where the picture is made up. Nothing is borrowed from there.
    """

    def __init__(self, picture: Tensor, hole: Tensor, photo: Tensor, start: Tensor, size: Tensor) -> None:
        side, base = picture.shape[0], gaussian_blur(picture, _COARSE)
        self._photo, self._start, self._size = photo, start, size
        self._picture, self._base = LazyUpsample(picture, size), LazyUpsample(base, size, smooth=True)

        cells, places = Cells(picture, hole), cell_places(CELLS)
        grain = cells.spread(self._log_grain())
        self._field = ShiftField(tf.gather(places, cells.matches(grain)) - places, size, _DITHER)

        # The network's own texture stays along its edges, and where it meets the photo.
        enlargement = tf.cast(tf.reduce_max(size), tf.float32) / side
        rim, share = 1.6 * gaussian_blur(1 - hole, _COARSE / 2), (_ENLARGED - enlargement) / (_ENLARGED - 1)
        own = tf.maximum(tf.maximum(_edges(picture), rim), share)
        self._borrows = tf.cast(tf.reduce_any(cells.known) & (enlargement > 1), tf.float32)
        own = tf.clip_by_value(own, 1 - self._borrows, 1.0)
        limit = _LIMIT * tf.exp(resized(tf.reshape(grain, [CELLS, CELLS, 1]), side))
        limit -= own * tf.nn.relu(limit - _EDGE_LIMIT)
        bends = tf.random.stateless_uniform([2 * CELLS, 2 * CELLS, 2], (0, 2), -_BENDING, _BENDING)
        self._controls = LazyUpsample(tf.concat([own, limit, resized(bends, side)], axis=-1), size, smooth=True)

    def at(self, points: Points) -> Tensor:
        """[points, 3] in levels of 255, for points of the window."""
        own, limit, bends = tf.split(self._controls.at(points), [1, 1, 2], axis=1)

        def structure(points: Points) -> Tensor:
            return own * self._picture.at(points) + (1 - own) * self._base.at(points)

        matches = self._field.at(points, tf.unstack(bends, axis=1))
        return structure(points) + self._borrows * limit * tf.tanh((self._read(matches) - structure(matches)) / limit)

    def _read(self, points: Points) -> Tensor:
        return tf.cast(points.moved(*tf.unstack(self._start)).read(self._photo), tf.float32)

    def _log_grain(self) -> Tensor:
        """[cells², 1]: how strong each cell's texture is in the photo. The mean of logarithms discounts lone edges."""
        side = CELLS * _SAMPLES
        rows, columns = (tf.cast(nearest_cells(self._size[axis], side), tf.int32) for axis in (0, 1))
        points = Points(tf.repeat(rows, side), tf.tile(columns, [side]))
        energy = tf.reduce_mean(tf.square(self._read(points) - self._base.at(points)), axis=1)
        cells = tf.reshape(tf.math.log1p(energy) / 2, [CELLS, _SAMPLES, CELLS, _SAMPLES])
        return tf.reshape(tf.reduce_mean(cells, axis=[1, 3]), [-1, 1])


def _edges(picture: Tensor) -> Tensor:
    """[side, side, 1]: near 1 where the structure tensor has one strong direction."""
    grey = gaussian_blur(tf.reduce_mean(picture, axis=-1, keepdims=True), 1.0)
    down, across = (slopes[0] for slopes in tf.image.image_gradients(grey[None]))
    tensor = gaussian_blur(tf.concat([tf.square(across) - tf.square(down), 2 * across * down], axis=-1), _COARSE)
    strength = tf.reduce_sum(tf.square(tensor), axis=-1, keepdims=True)
    return strength / (strength + _EDGE**4)
