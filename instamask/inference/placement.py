"""Where a new object stands: in the old one's frame, moved or shrunk to suit the photo's edges."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size, mask_bounds
from instamask.inference.frames import Frame
from instamask.inference.occlusion import edge_contacts

_CUT, _BEYOND = 0.15, 0.22  # an object with this much `edge_contacts` goes on past the edge by this share of it
_HEADROOM, _SMALLEST = 0.02, 0.6  # shares of a new object's height


def placed(frame: Frame, mask: Tensor, opacity: Tensor) -> Frame:
    """The `frame` of an old object's `mask`, for the new one's `opacity` [size, size, 1].

    The photo's sides and bottom cut it where they cut the old one. It shrinks towards its feet to keep its head.
    """
    top, left, bottom, right = tf.unstack(tf.cast(edge_contacts(mask) > _CUT, tf.float32))
    start, side = tf.cast(frame.start, tf.float32), tf.cast(frame.side, tf.float32)
    solid = opacity[..., 0] >= tf.minimum(tf.reduce_max(opacity), 0.5)
    first, last = (tf.cast(corner, tf.float32) * side / opacity.shape[0] for corner in mask_bounds(solid))

    beyond = _BEYOND * (last - first)
    back, on = -beyond - (start + first), tf.cast(image_size(mask), tf.float32) + beyond - (start + last)
    across = left * (1 - right) * tf.minimum(back[1], 0.0) + right * (1 - left) * tf.maximum(on[1], 0.0)
    start += tf.stack([bottom * tf.maximum(on[0], 0.0), across])

    feet = tf.stack([last[0], side / 2])
    room = (start[0] + feet[0]) / ((1 + _HEADROOM) * (last[0] - first[0]))
    scale = tf.clip_by_value(room, tf.maximum(top, _SMALLEST), 1.0)
    start, side = (tf.cast(tf.round(value), tf.int32) for value in (start + (1 - scale) * feet, scale * side))
    return frame._replace(start=start, side=side)
