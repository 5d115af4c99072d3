"""The frame in which the generator sees an object, in training and in editing alike.

It is a square of 1.25 times the object's longer side. The object is centred across it, stands on a fixed line near
its bottom, and is mirrored if need be so that it leans to the right. So the generator has one size, one place and one
heading to learn, and a giraffe does not get a neck at each end.
"""

from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, mask_bounds
from editcore.imageops.resize import resize_bicubic
from editcore.imageops.sparse import Points

MARGIN = 1.25
_FINEST = 1024  # the most pixels along an object's side that its lean is taken from


class Frame(NamedTuple):
    start: Tensor
    side: Tensor
    mirrored: Tensor

    @classmethod
    def around(cls, mask: Tensor, margin: float = MARGIN) -> "Frame":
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

    def window(self, photo: Tensor) -> Tensor:
        """Its pixels at full size, [side, side, 3]. Past its edge, the photo is mirrored."""
        return crop_window(photo, self.start, tf.stack([self.side] * 2), mirror=True)

    def view(self, window: Tensor, size: int) -> Tensor:
        """Float32 [size, size, 3] in 0 to 255."""
        return self.turned(tf.clip_by_value(resize_bicubic(window, [size, size]), 0, 255))

    def mask(self, mask: Tensor, size: int) -> Tensor:
        """Float32 [size, size, 1] in 0 to 255."""
        window = crop_window(255 * tf.cast(mask, tf.uint8)[..., None], self.start, tf.stack([self.side] * 2))
        return self.turned(tf.image.resize(window, [size, size], antialias=True))

    def turned(self, picture: Tensor) -> Tensor:
        """From the photo's heading to the frame's, or back."""
        return tf.where(self.mirrored, picture[:, ::-1], picture)
