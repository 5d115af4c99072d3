"""Detail finer than a network's output, transferred from the photo itself by nearest-neighbour patch matching.

Each small cell of the network's picture is matched to an alike patch of the photo at that same coarse size, and takes
the full-size photo's high frequencies from there.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size, mirrored
from editcore.imageops.resize import separable_product
from editcore.imageops.sparse import LazyUpsample, Points

_BLUR = np.array([1, 4, 6, 4, 1]) / 16
_NOTCH = np.array([-1, 4, 10, 4, -1]) / 16  # stops a pattern that alternates each pixel, and little else
_CELL, _PATCH = 4, 6
_COLOUR_SHARE = 0.5  # how much a patch's mean colour counts in the match, beside its pattern
_DRAWS = 65_521  # random numbers, used over and over
_GRAIN_LIMIT = 5.0  # in levels of 255: a strong edge that matched poorly must not show as a ghost


def without_checkerboard(picture: Tensor) -> tuple[Tensor, Tensor]:
    """A network's float picture as chroma and grey, less the faint pattern that upsampling layers leave."""
    grey = tf.reduce_mean(picture, axis=-1, keepdims=True)
    return _filtered(picture - grey, _BLUR), _filtered(grey, _NOTCH)


class ShiftField:
    """For each cell of a square grid over a window of `size`, where its match lies.

    `moves` is float [cells², 2], down and across, in cells.
    """

    def __init__(self, moves: Tensor, size: Tensor, dither: float) -> None:
        self._cells, self._size = math.isqrt(moves.shape[0]), size
        self._pixels_per_cell = tf.cast(size, tf.float32) / self._cells
        self._shifts = tf.unstack(tf.cast(tf.round(moves * self._pixels_per_cell), tf.int32), axis=1)
        self._dither = tf.random.stateless_uniform([2, _DRAWS], (0, 0), -dither, dither)  # so that no seams show

    def at(self, points: Points, offsets: Sequence[Tensor | float] = (0.0, 0.0)) -> Points:
        """The matches of points of the window. `offsets`, in cells, bend the cells' borders."""
        chance = points.places(self._size) % _DRAWS

        def cells_along(axis: int) -> Tensor:
            places = tf.cast(points[axis], tf.float32) / self._pixels_per_cell[axis] + offsets[axis]
            return tf.minimum(tf.cast(places + tf.gather(self._dither[axis], chance), tf.int32), self._cells - 1)

        cells = cells_along(0) * self._cells + cells_along(1)
        moved = points.moved(*(tf.gather(shifts, cells) for shifts in self._shifts))
        return Points(*(tf.clip_by_value(along, 0, self._size[axis] - 1) for axis, along in enumerate(moved)))


class GrainTransfer:
    """The photo's grain, to add to a new object's `picture` once that is enlarged to the window of `start` and `size`.

    picture: float [side, side, 3] in 0 to 255, with `side` a multiple of 4.
    donor: uint8 [height, width, 3], the photo at full size.
    coarse: float [side, side, 3], the donor's window at the picture's size.
    """

    def __init__(self, picture: Tensor, donor: Tensor, start: Tensor, size: Tensor, coarse: Tensor) -> None:
        self._donor, self._start, self._smooth = donor, start, LazyUpsample(coarse, size)
        distances = patch_distances(*(patch_features(image, _PATCH, _CELL) for image in (picture, coarse)))
        places = cell_places(picture.shape[0] // _CELL)
        moves = tf.gather(places, tf.argmin(distances, axis=1)) - places
        # A smooth coat matches one patch all over, which would show as a grid.
        self._field = ShiftField(moves + tf.random.stateless_uniform(moves.shape, (0, 1), -1.0, 1.0), size, 0.2)

    def at(self, points: Points) -> Tensor:
        """[points, 3] in levels of 255, for points of the window."""
        matches, sides = self._field.at(points), image_size(self._donor)
        in_photo = Points(*(mirrored(along + self._start[axis], sides[axis]) for axis, along in enumerate(matches)))
        lost = tf.cast(in_photo.read(self._donor), tf.float32) - self._smooth.at(matches)
        return _GRAIN_LIMIT * tf.tanh(lost / _GRAIN_LIMIT)


def cell_places(cells: int) -> Tensor:
    """Float [cells², 2]: each cell's row and column."""
    return tf.cast(tf.stack([tf.range(cells**2) // cells, tf.range(cells**2) % cells], axis=1), tf.float32)


def patch_features(image: Tensor, patch: int, cell: int) -> Tensor:
    """[cells², features]: a row for each `cell` of a square image, which describes the `patch` around it."""
    rim = (patch - cell) // 2
    padded = tf.pad(image, [[rim, rim], [rim, rim], [0, 0]], "SYMMETRIC")[None]
    patches = tf.image.extract_patches(padded, [1, patch, patch, 1], [1, cell, cell, 1], [1, 1, 1, 1], "VALID")
    patches = tf.reshape(patches, [-1, patch**2, 3])
    patches -= (1 - _COLOUR_SHARE) * tf.reduce_mean(patches, axis=1, keepdims=True)
    return tf.reshape(patches, [-1, 3 * patch**2])


def patch_distances(queries: Tensor, keys: Tensor) -> Tensor:
    """[queries, keys], squared. Whole numbers make them exact, so that an export breaks ties as the live model does."""
    queries, keys = (tf.floor(rows + 0.25) for rows in (queries, keys))
    nearness = tf.matmul(2 * queries, keys, transpose_b=True) - tf.reduce_sum(tf.square(keys), axis=1)
    return tf.reduce_sum(tf.square(queries), axis=1, keepdims=True) - nearness


def blurred(image: Tensor) -> Tensor:
    """By about one pixel."""
    return _filtered(image, _BLUR)


def gaussian_blur(image: Tensor, sigma: float) -> Tensor:
    """Of a square image [side, side, channels]."""
    places = tf.range(image.shape[0], dtype=tf.float32)
    matrix = tf.nn.softmax(-tf.minimum(tf.square((places[:, None] - places) / sigma) / 2, 50.0))  # none is subnormal
    return separable_product(image[None], matrix, matrix)[0]


def _filtered(image: Tensor, taps: np.ndarray) -> Tensor:
    """Each channel of [height, width, channels] under five `taps`, across and down."""
    kernel = np.tile(np.outer(taps, taps)[..., None, None], [1, 1, image.shape[2], 1]).astype(np.float32)
    padded = tf.pad(image, [[2, 2], [2, 2], [0, 0]], "REFLECT")
    return tf.nn.depthwise_conv2d(padded[None], kernel, [1, 1, 1, 1], "VALID")[0]
