"""Detail finer than a network's output, transferred from the photo itself by nearest-neighbour patch matching.

Each small cell of the network's picture is matched to the most alike patch of the photo at that same coarse size, and
takes the full-size photo's high frequencies from there: grass gets blades, wool gets fibres, and sky gets only grain.

At that size, fine print or a fence looks like a plain wall. So in a hole, a patch must also be about as grainy as the
hole's rim, as with the texture features of Newson et al. (2017).
"""

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size, mirrored
from editcore.imageops.push_pull import push_pull_fill
from editcore.imageops.resize import nearest_cells
from editcore.imageops.sparse import LazyUpsample, Points

_BLUR = np.array([1, 4, 6, 4, 1]) / 16
_NOTCH = np.array([-1, 4, 10, 4, -1]) / 16  # stops a pattern that alternates each pixel, and little else
_CELL, _PATCH = 4, 6
_COLOUR_SHARE = 0.5  # how much a patch's mean colour counts in the match, beside its pattern
_GRAIN_WEIGHT = 80.0  # in a hole, how much the logarithm of a patch's grain counts in the match
_DRAWS = 65_521  # random numbers, used over and over
_LIMIT, _GRAIN_LIMIT = 24.0, 5.0  # in levels of 255: a strong edge that matched poorly must not show as a ghost


def without_checkerboard(picture: Tensor) -> tuple[Tensor, Tensor]:
    """A network's float picture as chroma and grey, less the faint pattern that upsampling layers leave."""
    grey = tf.reduce_mean(picture, axis=-1, keepdims=True)
    return _filtered(picture - grey, _BLUR), _filtered(grey, _NOTCH)


class DetailTransfer:
    """What to add to `picture`, once it is enlarged to the window of `start` and `size`.

    picture: float [side, side, 3] in 0 to 255, with `side` a multiple of 4.
    donor: uint8 [height, width, 3], the photo at full size.
    coarse: float [side, side, 3], the donor's window at the picture's size.
    hole: float [side, side, 1]. If given, only its positive part is to get detail, and none is borrowed from there.
        Without one, the picture shows what the photo does not, and takes only its grain.
    """

    def __init__(
        self, picture: Tensor, donor: Tensor, start: Tensor, size: Tensor, coarse: Tensor, hole: Tensor | None = None
    ) -> None:
        side, self._start, self._size = picture.shape[0], start, size
        self._cells = side // _CELL
        self._donor, self._smooth = donor, LazyUpsample(coarse, self._size)
        self._pixels_per_cell = tf.cast(self._size, tf.float32) / self._cells
        self._jitter = tf.random.stateless_uniform([2, _DRAWS], (0, 0), -0.2, 0.2)  # so that no grid of seams shows

        targets = sources = tf.range(self._cells**2)
        keys, queries = _patches(coarse), _patches(picture)
        if hole is not None:
            near = tf.cast(tf.nn.max_pool2d(hole[None], _PATCH + 4, _CELL, "SAME") > 0, tf.float32)
            grain = _GRAIN_WEIGHT * tf.reshape(push_pull_fill(self._log_grain(), near), [-1, 1])
            keys, queries = (tf.concat([patches, grain], axis=1) for patches in (keys, queries))
            sources, targets = tf.dynamic_partition(sources, tf.cast(tf.reshape(near, [-1]), tf.int32), 2)
        self._limit = _GRAIN_LIMIT if hole is None else _LIMIT
        self._strength = tf.cast(tf.size(sources) > 0, tf.float32)
        sources = tf.pad(sources, [[0, tf.cast(tf.size(sources) == 0, tf.int32)]])
        # Whole numbers make the distances exact, so that an export breaks ties as the live model does.
        keys, queries = (tf.floor(tf.gather(*rows) + 0.25) for rows in ((keys, sources), (queries, targets)))
        distances = tf.reduce_sum(tf.square(keys), axis=1) - tf.matmul(2 * queries, keys, transpose_b=True)
        matches = tf.gather(sources, tf.argmin(distances, axis=1))
        down, across = matches // self._cells - targets // self._cells, matches % self._cells - targets % self._cells
        moves = tf.cast(tf.stack([down, across], axis=1), tf.float32)
        if hole is None:  # a smooth coat matches one patch all over, which would show as a grid
            moves += tf.random.stateless_uniform(tf.shape(moves), (0, 1), -1.0, 1.0)
        shifts = tf.cast(tf.round(moves * self._pixels_per_cell), tf.int32)
        self._shifts = tf.unstack(tf.scatter_nd(targets[:, None], shifts, [self._cells**2, 2]), axis=1)

    def at(self, points: Points) -> Tensor:
        """[points, 3] in levels of 255, for points of the window."""
        chance = points.places(self._size) % _DRAWS

        def cells_along(axis: int) -> Tensor:
            places = tf.cast(points[axis], tf.float32) / self._pixels_per_cell[axis]
            return tf.minimum(tf.cast(places + tf.gather(self._jitter[axis], chance), tf.int32), self._cells - 1)

        cells = cells_along(0) * self._cells + cells_along(1)
        moved = points.moved(*(tf.gather(shifts, cells) for shifts in self._shifts))
        donors = Points(*(tf.clip_by_value(along, 0, self._size[axis] - 1) for axis, along in enumerate(moved)))
        return self._strength * self._limit * tf.tanh(self._lost(donors) / self._limit)

    def _lost(self, points: Points) -> Tensor:
        """[points, 3]: what the donor has at these points of the window, and `coarse` has not."""
        sides = image_size(self._donor)
        in_photo = Points(*(mirrored(along + self._start[axis], sides[axis]) for axis, along in enumerate(points)))
        return tf.cast(in_photo.read(self._donor), tf.float32) - self._smooth.at(points)

    def _log_grain(self) -> Tensor:
        """[1, cells, cells, 1]: how strong the lost detail of each cell and its rim is, from a few of their pixels."""
        side = self._cells * _CELL
        rows, columns = (tf.cast(nearest_cells(self._size[axis], side), tf.int32) for axis in (0, 1))
        lost = self._lost(Points(tf.repeat(rows, side), tf.tile(columns, [side])))
        energy = tf.reshape(tf.reduce_mean(tf.square(lost), axis=1), [1, side, side, 1])
        return tf.math.log1p(tf.nn.avg_pool2d(energy, _PATCH, _CELL, "SAME")) / 2


def blurred(image: Tensor) -> Tensor:
    """By about one pixel."""
    return _filtered(image, _BLUR)


def _filtered(image: Tensor, taps: np.ndarray) -> Tensor:
    """Each channel of [height, width, channels] under five `taps`, across and down."""
    kernel = np.tile(np.outer(taps, taps)[..., None, None], [1, 1, image.shape[2], 1]).astype(np.float32)
    padded = tf.pad(image, [[2, 2], [2, 2], [0, 0]], "REFLECT")
    return tf.nn.depthwise_conv2d(padded[None], kernel, [1, 1, 1, 1], "VALID")[0]


def _patches(image: Tensor) -> Tensor:
    """[cells, features]: a row for each cell, which describes it and its rim."""
    rim = (_PATCH - _CELL) // 2
    padded = tf.pad(image, [[rim, rim], [rim, rim], [0, 0]], "SYMMETRIC")[None]
    patches = tf.image.extract_patches(padded, [1, _PATCH, _PATCH, 1], [1, _CELL, _CELL, 1], [1, 1, 1, 1], "VALID")
    patches = tf.reshape(patches, [-1, _PATCH**2, 3])
    return tf.reshape(
        patches - (1 - _COLOUR_SHARE) * tf.reduce_mean(patches, axis=1, keepdims=True), [-1, 3 * _PATCH**2]
    )
