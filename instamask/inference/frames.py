"""The frame in which the generator sees an object, in training and in editing alike.

It is a square of 1.25 times the object's longer side. The object is centred across it, stands on a fixed line near
its bottom, and is mirrored if need be so that it leans to the right. So the generator has one size, one place and one
heading to learn, and a giraffe does not get a neck at each end.
"""

from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, mask_bounds, sample_window
from editcore.imageops.resize import resize_bicubic
from editcore.imageops.sparse import Points

MARGIN = 1.25
FOOT_LINE = (1 + 1 / MARGIN) / 2
"""Where an object stands, as a share of its frame's height."""
_FINEST = 1024  # the most pixels along an object's side that its lean is taken from
_SAMPLES = 8  # of a large frame's pixels, along the side of each of the generator's


class Frame(NamedTuple):
    start: Tensor
    side: Tensor
    mirrored: Tensor

    @classmethod
    def around(cls, mask: Tensor, margin: float = MARGIN) -> Frame:
        """The frame of a boolean mask [height, width], which must not be empty."""
        first, last = mask_bounds(mask)
        step = tf.reduce_max(last - first) // _FINEST + 1
        points = Points.of(mask[first[0] : last[0] : step, first[1] : last[1] : step])
        down, across = (tf.cast(along, tf.float64) for along in points)
        lean = tf.reduce_mean(down * (across - tf.reduce_mean(across)))
        first, last = tf.cast(first, tf.float32), tf.cast(last, tf.float32)
        length = tf.reduce_max(last - first)
        centre, side = tf.stack([last[0] - length / 2, (first[1] + last[1]) / 2]), tf.math.ceil(margin * length)
        return cls(tf.cast(tf.round(centre - side / 2), tf.int32), tf.cast(side, tf.int32), lean > 1e-6)

    @property
    def size(self) -> Tensor:
        return tf.stack([self.side] * 2)

    def scaled(self, old: Tensor, new: Tensor) -> Frame:
        """From a map of the size `old` to its photo of the size `new`."""
        scale = new / old
        start, side = scale * tf.cast(self.start, scale.dtype), tf.reduce_max(scale) * tf.cast(self.side, scale.dtype)
        return self._replace(start=tf.cast(tf.round(start), tf.int32), side=tf.cast(tf.round(side), tf.int32))

    def view(self, photo: Tensor, size: int) -> Tensor:
        """Float32 [size, size, 3] in 0 to 255. Past its edge, the photo is mirrored."""
        window = sample_window(photo, self.start, self.size, _SAMPLES * size)
        return self.turned(tf.clip_by_value(resize_bicubic(window, [size, size]), 0, 255))

    def mask(self, mask: Tensor, size: int) -> Tensor:
        """Float32 [size, size, 1] in 0 to 255."""
        window = crop_window(255 * tf.cast(mask, tf.uint8)[..., None], self.start, self.size)
        return self.turned(tf.image.resize(window, [size, size], antialias=True))

    def turned(self, picture: Tensor) -> Tensor:
        """From the photo's heading to the frame's, or back."""
        return tf.where(self.mirrored, picture[:, ::-1], picture)
