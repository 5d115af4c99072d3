"""The frame in which the generator sees an object, in training and in editing alike.

It is a square of 1.25 times the object's longer side. The object is centred across it, stands on a fixed line near
its bottom, and is mirrored if need be so that it leans to the right. So the generator has one size, one place and one
heading to learn, and a giraffe does not get a neck at each end.
"""

from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.windows import bounds, cut, resample

MARGIN = 1.25


class Frame(NamedTuple):
    start: Tensor
    side: Tensor
    mirrored: Tensor

    @classmethod
    def around(cls, mask: Tensor, margin: float = MARGIN) -> "Frame":
        """The frame of a boolean mask, which must not be empty."""
        first, last = bounds(mask)
        points = tf.cast(tf.where(mask[first[0] : last[0], first[1] : last[1]]), tf.float32)
        lean = tf.reduce_mean(tf.reduce_prod(points - tf.reduce_mean(points, axis=0), axis=1))
        first, last = tf.cast(first, tf.float32), tf.cast(last, tf.float32)
        length = tf.reduce_max(last - first)
        centre, side = tf.stack([last[0] - length / 2, (first[1] + last[1]) / 2]), tf.math.ceil(margin * length)
        return cls(tf.cast(tf.round(centre - side / 2), tf.int32), tf.cast(side, tf.int32), lean > 0)

    def image(self, photo: Tensor, size: int) -> Tensor:
        """Float32 in 0 to 255. Past its edge, the photo is mirrored."""
        window = cut(photo, self.start, tf.stack([self.side] * 2), mirror=True)
        return self.turned(tf.clip_by_value(resample(window, [size, size]), 0, 255))

    def mask(self, mask: Tensor, size: int) -> Tensor:
        """Float32 in 0 to 255, with one channel."""
        window = cut(255 * tf.cast(mask, tf.uint8)[..., None], self.start, tf.stack([self.side] * 2))
        return self.turned(resample(window, [size, size], "bilinear"))

    def turned(self, picture: Tensor) -> Tensor:
        """From the photo's heading to the frame's, or back."""
        return tf.where(self.mirrored, picture[:, ::-1], picture)
