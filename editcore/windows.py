"""Cutting and pasting parts of a photo of any size, inside a graph. Points are int32 (row, column) pairs."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

_REGION_GRID = 256
_PART = 2**17
_SMOOTH_SIDE = 768  # from this size on, a network's picture can be enlarged linearly, which is far quicker


class Points(NamedTuple):
    """Some pixels of a window. Work on them alone takes a time that follows their number, not the window's size."""

    rows: Tensor
    columns: Tensor

    @classmethod
    def of(cls, mask: Tensor) -> "Points":
        places, width = tf.cast(tf.where(tf.reshape(mask, [-1]))[:, 0], tf.int32), extent(mask)[1]
        rows = places // width
        return cls(rows, places - rows * width)

    def moved(self, down: Tensor, across: Tensor) -> "Points":
        return Points(self.rows + down, self.columns + across)

    def map(self, colours: Callable[["Points"], Tensor]) -> Tensor:
        """`colours(self)`, which is uint8 [points, 3], a part at a time: that bounds the memory, and uses all cores."""
        starts = tf.range(0, tf.maximum(tf.size(self.rows), 1), _PART)

        def add(number: Tensor, parts: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            part = Points(*(along[starts[number] : starts[number] + _PART] for along in self))
            return number + 1, parts.write(number, colours(part))

        empty = tf.TensorArray(tf.uint8, tf.size(starts), infer_shape=False, element_shape=[None, 3])
        return tf.while_loop(lambda number, _: number < tf.size(starts), add, (0, empty))[1].concat()

    def read(self, image: Tensor) -> Tensor:
        """[points, channels]."""
        return tf.gather(tf.reshape(image, [-1, image.shape[2]]), self._places(image))

    def written(self, image: Tensor, values: Tensor) -> Tensor:
        pixels = tf.tensor_scatter_nd_update(
            tf.reshape(image, [-1, image.shape[2]]), self._places(image)[:, None], values
        )
        return tf.ensure_shape(tf.reshape(pixels, tf.shape(image)), image.shape)

    def _places(self, image: Tensor) -> Tensor:
        return self.rows * extent(image)[1] + self.columns


class Enlargement:
    """A float picture at another `size`, to be read at points. Only its rows are widened, which saves memory."""

    def __init__(self, picture: Tensor, size: Tensor) -> None:
        middle = _smoothed(picture, size)
        self._rows = tf.image.resize(middle, [extent(middle)[0], size[1]])
        last = extent(middle)[0] - 1
        places = (tf.range(size[0], dtype=tf.float32) + 0.5) * tf.cast((last + 1) / size[0], tf.float32) - 0.5
        self._above = tf.cast(places, tf.int32)
        self._below, self._share = tf.minimum(self._above + 1, last), tf.nn.relu(places) % 1

    def at(self, points: Points) -> Tensor:
        above, below = (
            points._replace(rows=tf.gather(rows, points.rows)).read(self._rows) for rows in (self._above, self._below)
        )
        return above + tf.gather(self._share, points.rows)[:, None] * (below - above)


def extent(image: Tensor) -> Tensor:
    return tf.shape(image)[:2]


def bounds(mask: Tensor) -> tuple[Tensor, Tensor]:
    """The first point of a boolean mask's box, and the point past its last. The mask must not be empty."""
    rows = tf.where(tf.reduce_any(mask, axis=1))[:, 0]
    band = tf.cast(mask[rows[0] : rows[-1] + 1], tf.int32)  # down a column, `reduce_any` is slow
    columns = tf.where(tf.reduce_max(band, axis=0) > 0)[:, 0]
    corners = tf.cast([[rows[0], columns[0]], [rows[-1] + 1, columns[-1] + 1]], tf.int32)
    return corners[0], corners[1]


def cut(image: Tensor, start: Tensor, size: Tensor, *, mirror: bool = False) -> Tensor:
    """A window of a [height, width, channels] image. Past its edge are zeros, or the image mirrored."""
    if not mirror:
        before, after = tf.maximum(-start, 0), tf.maximum(start + size - extent(image), 0)
        inside = tf.slice(image, tf.pad(start + before, [[0, 1]]), tf.concat([size - before - after, [-1]], axis=0))
        window = tf.pad(inside, tf.pad(tf.stack([before, after], axis=1), [[0, 1], [0, 0]]))
        return tf.ensure_shape(window, [None, None, image.shape[-1]])
    for axis in (0, 1):
        period = 2 * extent(image)[axis]
        place = (start[axis] + tf.range(size[axis])) % period
        image = tf.gather(image, tf.minimum(place, period - 1 - place), axis=axis)
    return image


def paste(image: Tensor, patch: Tensor, start: Tensor) -> Tensor:
    """`image` with `patch`, which must lie inside it, in place of its pixels."""
    (top, left), (bottom, right) = tf.unstack(start), tf.unstack(start + extent(patch))
    band = tf.concat([image[top:bottom, :left], patch, image[top:bottom, right:]], axis=1)
    return tf.ensure_shape(tf.concat([image[:top], band, image[bottom:]], axis=0), image.shape)


def marked(mask: Tensor, marks: Tensor, start: Tensor) -> Tensor:
    """A uint8 `mask` with 255 wherever the boolean window `marks` says so. Both have one channel."""
    return paste(mask, tf.maximum(cut(mask, start, extent(marks)), 255 * tf.cast(marks, tf.uint8)), start)


def resample(image: Tensor, size: Tensor | list[int], method: str = "bicubic") -> Tensor:
    """Anti-aliased resizing, to float32."""
    return tf.image.resize(image, size, method, antialias=True)


def enlarged(picture: Tensor, size: Tensor) -> Tensor:
    """`resample` for a picture that may grow a great deal."""
    return tf.image.resize(_smoothed(picture, size), size)


def _smoothed(picture: Tensor, size: Tensor) -> Tensor:
    middle = tf.minimum(size, tf.maximum(extent(picture), _SMOOTH_SIDE))
    return tf.cond(tf.reduce_all(middle == extent(picture)), lambda: picture, lambda: resample(picture, middle))


def stretched(numbers: Tensor, size: Tensor) -> Tensor:
    """Each pixel takes the number of its nearest cell. `tf.image.resize` is ten times slower at this."""
    for axis in (1, 0):
        centres = 2 * tf.range(size[axis], dtype=tf.int64) + 1
        cells = centres * tf.cast(extent(numbers)[axis], tf.int64) // tf.cast(2 * size[axis], tf.int64)
        numbers = tf.gather(numbers, cells, axis=axis)
    return numbers


def blended(old: Tensor, new: Tensor, share: Tensor) -> Tensor:
    """uint8 pixels, moved that `share` of the way to float ones."""
    old = tf.cast(old, tf.float32)
    return tf.saturate_cast(tf.round(old + share * (new - old)), tf.uint8)


def grown(mask: Tensor, radius: int) -> Tensor:
    """The largest value within a square, for a float [height, width, 1] mask."""
    plane = tf.squeeze(mask, 2)
    for _ in range(2 if radius else 0):  # along each axis, with the other for channels: one channel alone is slow
        plane = tf.transpose(tf.squeeze(tf.nn.max_pool1d(tf.expand_dims(plane, 0), 2 * radius + 1, 1, "SAME"), 0))
    return tf.expand_dims(plane, 2)


def number_regions(mask: Tensor, reach: int) -> Tensor:
    """Number a boolean mask's connected regions from 1, as int32.

    Regions are found on a grid of at most 256 cells a side, and are joined across gaps of up to 2 × `reach` cells.
    """
    size = extent(mask)
    grid = tf.maximum(size * _REGION_GRID // tf.maximum(tf.reduce_max(size), _REGION_GRID), 1)
    covered = tf.sign(grown(tf.image.resize(tf.cast(mask, tf.uint8)[..., None], grid, "area"), reach))

    def spread(labels: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        """A label names a cell. That cell takes the largest label next to any of its bearers, and they follow it."""
        near = tf.pad(tf.reshape(covered * grown(labels, 1), [-1]), [[1, 0]])
        bearers = tf.pad(tf.reshape(tf.cast(labels, tf.int32), [-1]), [[1, 0]])
        far = tf.maximum(near, tf.math.unsorted_segment_max(near, bearers, tf.size(near)))
        for _ in range(3):
            far = tf.gather(far, tf.cast(far, tf.int32))
        far = tf.reshape(far[1:], tf.shape(labels))
        return far, tf.reduce_any(far != labels)

    places = tf.reshape(tf.cast(tf.range(tf.size(covered)) + 1, tf.float32), tf.shape(covered))
    labels, _ = tf.while_loop(
        lambda _, changed: changed,
        spread,
        (covered * places, True),
        (tf.TensorShape([None, None, 1]), tf.TensorShape([])),
    )
    numbers = tf.unique(tf.pad(tf.reshape(labels, [-1]), [[1, 0]])).idx[1:]
    return stretched(tf.reshape(numbers, extent(covered)), size) * tf.cast(mask, tf.int32)


def numbers_in(objects: Tensor) -> Tensor:
    """The positive values of an int32 map, rising."""
    return tf.cast(tf.where(tf.math.bincount(tf.reshape(objects, [-1]))[1:] > 0)[:, 0], tf.int32) + 1
