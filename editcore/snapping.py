"""Drawing a coarse map's edges onto a picture's, by pixel-adaptive averaging (Araslanov and Roth, 2020)."""

import tensorflow as tf
from tensorflow import Tensor

_REACHES = (2, 5)
_SOFTNESS = 0.2  # of the weights, as a share of the local contrast
_FLAT = 0.02  # contrast below this, on a scale of -1 to 1, is noise


def snapped(belief: Tensor, picture: Tensor, times: int) -> Tensor:
    """A [side, side, 1] map, each pixel of it averaged `times` over with the neighbours of most alike colour."""
    gaps = tf.reduce_mean(tf.abs(_neighbours(picture) - picture), axis=-1, keepdims=True)
    weights = tf.nn.softmax(-gaps / (_SOFTNESS * (tf.reduce_mean(gaps, axis=0) + _FLAT)), axis=0)
    for _ in range(times):
        belief = tf.reduce_sum(weights * _neighbours(belief), axis=0)
    return belief


def _neighbours(image: Tensor) -> Tensor:
    """The image shifted in eight directions by each reach, stacked."""
    rim, side = max(_REACHES), image.shape[0]
    padded = tf.pad(image, [[rim, rim], [rim, rim], [0, 0]], "SYMMETRIC")
    corners = [(rim + y * far, rim + x * far) for far in _REACHES for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    return tf.stack([padded[top : top + side, left : left + side] for top, left in corners])
