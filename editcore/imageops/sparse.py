"""Work on some pixels of a large image, in a time and memory that follow their number and not the image's size."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, image_size, paste
from editcore.imageops.pixels import composite, quantize
from editcore.imageops.resize import resize_bicubic

_STRIP = 2**18  # pixels
_STRIPS_AT_ONCE = 4
_BICUBIC_SIDE = 768


class Points(NamedTuple):
    """Pixel coordinates, each int32 [points]."""

    rows: Tensor
    columns: Tensor

    @classmethod
    def of(cls, mask: Tensor) -> Points:
        places, width = tf.cast(tf.where(tf.reshape(mask, [-1]))[:, 0], tf.int32), image_size(mask)[1]
        rows = places // width
        return cls(rows, places - rows * width)

    def moved(self, down: Tensor, across: Tensor) -> Points:
        return Points(self.rows + down, self.columns + across)

    def read(self, image: Tensor) -> Tensor:
        """From [height, width, channels] to [points, channels]."""
        return tf.gather(tf.reshape(image, [-1, image.shape[2]]), self.places(image_size(image)))

    def written(self, image: Tensor, values: Tensor) -> Tensor:
        """`image` with `values` [points, channels] at these points."""
        places = self.places(image_size(image))[:, None]
        pixels = tf.tensor_scatter_nd_update(tf.reshape(image, [-1, image.shape[2]]), places, values)
        return tf.ensure_shape(tf.reshape(pixels, tf.shape(image)), image.shape)

    def places(self, size: Tensor) -> Tensor:
        """Their indices among the pixels of an image of `size`."""
        return self.rows * size[1] + self.columns


def repaint(
    canvas: Tensor,
    start: Tensor,
    size: Tensor,
    marks: Callable[[Tensor, Tensor], Tensor],
    colours: Callable[[Points], tuple[Tensor, Tensor]],
) -> Tensor:
    """A uint8 `canvas` [height, width, 3] with new colours in a window. A strip at a time bounds the memory.

    `marks` gives the boolean mask of what to paint in a strip, from its first point and size. For those points of the
    canvas, `colours` gives float levels [points, 3] and their alpha.
    """
    step, bottom = _STRIP // (size[1] + 1) + 1, start[0] + size[0]

    def add(canvas: Tensor, top: Tensor) -> Tensor:
        first, sides = tf.stack([top, start[1]]), tf.stack([tf.minimum(step, bottom - top), size[1]])
        points, strip = Points.of(marks(first, sides)), crop_window(canvas, first, sides)
        new, alpha = colours(points.moved(top, start[1]))
        return paste(canvas, points.written(strip, quantize(composite(new, points.read(strip), alpha))), first)

    return tf.foldl(add, tf.range(start[0], bottom, step), canvas, parallel_iterations=_STRIPS_AT_ONCE)


class LazyUpsample:
    """A network's float `picture` [height, width, channels] at a larger `size`, computed only where it is read.

    It is bicubic up to 768 px. From there on bilinear looks the same, and is far quicker, as it is for a `smooth` one.
    """

    def __init__(self, picture: Tensor, size: Tensor, *, smooth: bool = False) -> None:
        old = image_size(picture)
        self._size, self._picture, middle = size, picture, old
        if not smooth:
            middle = tf.minimum(size, tf.maximum(old, _BICUBIC_SIDE))
            same = tf.reduce_all(middle == old)
            self._picture = tf.cond(same, lambda: picture, lambda: resize_bicubic(picture, middle))
        self._rows = tf.image.resize(self._picture, [middle[0], size[1]])
        places = (tf.range(size[0], dtype=tf.float32) + 0.5) * tf.cast(middle[0] / size[0], tf.float32) - 0.5
        self._above = tf.cast(places, tf.int32)
        self._below, self._share = tf.minimum(self._above + 1, middle[0] - 1), tf.nn.relu(places) % 1

    def at(self, points: Points) -> Tensor:
        """[points, channels]."""
        above, below = (
            points._replace(rows=tf.gather(rows, points.rows)).read(self._rows) for rows in (self._above, self._below)
        )
        return above + tf.gather(self._share, points.rows)[:, None] * (below - above)

    def everywhere(self) -> Tensor:
        """[*size, channels]."""
        return tf.image.resize(self._picture, self._size)
