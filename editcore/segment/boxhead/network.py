"""The box head. Its boxes are x0, y0, x1, y1 as shares of the image's sides."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.backbones import Dino
from editcore.nn.layers import Block, gelu, in_sequence, layer_norm
from editcore.segment.boxhead.config import BoxHeadConfig

_SLOPES = np.array([0, 4, 12, 36], np.float32)  # each attention head's penalty on a distance of the image's side
_REACH = 0.12  # of an untrained head's boxes


class PatchBoxes(NamedTuple):
    boxes: Tensor
    """[batch, side, side, 4]."""
    quality: Tensor
    """[batch, side, side]: the logit of the IoU that it expects of its box."""
    objectness: Tensor
    """[batch, side, side]: the logit of its lying on an object at all."""


def patch_centres(side: int) -> np.ndarray:
    """[side, side, 2]: x and y, from 0 to 1."""
    return (np.dstack(np.meshgrid(range(side), range(side))).astype(np.float32) + 0.5) / side


class ExtentBlock(Block):
    """A transformer block whose heads also report the mean and the spread of the positions that they attend to.

    A patch that attends to its own object so learns where that ends. The heads range from global to near-sighted.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = keras.layers.DepthwiseConv2D(5, padding="same")
        self.pack, self.widen = keras.layers.Dense(3 * width), keras.layers.Dense(2 * width)
        self.merge, self.narrow = (keras.layers.Dense(width, kernel_initializer="zeros") for _ in range(2))

    def call(self, x: Tensor) -> Tensor:
        x += self.local(layer_norm(x))
        x += tf.reshape(self.merge(self._attend(self.pack(layer_norm(x)))), x.shape)
        return x + self.narrow(gelu(self.widen(layer_norm(x))))

    @staticmethod
    def _attend(packed: Tensor) -> Tensor:
        """From [batch, side, side, 3 × width] to [batch, patches, width + 16], in float32."""
        (batch, side), heads = packed.shape[:2], len(_SLOPES)
        packed = tf.reshape(tf.cast(packed, tf.float32), [batch, side**2, 3, heads, -1])
        query, key, value = tf.unstack(tf.transpose(packed, [2, 0, 3, 1, 4]))
        places = tf.constant(patch_centres(side).reshape(-1, 2) - 0.5)
        penalty = _SLOPES[:, None, None] * tf.norm(places[:, None] - places, axis=-1)
        weights = tf.nn.softmax(tf.matmul(query * query.shape[-1] ** -0.5, key, transpose_b=True) - penalty)
        moments = tf.broadcast_to(tf.concat([places, places**2], axis=-1), [batch, heads, side**2, 4])
        values, mean, square = tf.split(tf.matmul(weights, tf.concat([value, moments], axis=-1)), [-1, 2, 2], axis=-1)
        spread = tf.sqrt(tf.nn.relu(square - mean**2) + 1e-4)
        found = tf.concat([values, 8 * (mean - places), tf.math.log(spread / _REACH)], axis=-1)
        return tf.reshape(tf.transpose(found, [0, 2, 1, 3]), [batch, side**2, -1])


class BoxHead(Block):
    """From DINO's maps, each [batch, side, side, 384]."""

    def __init__(self, config: BoxHeadConfig) -> None:
        super().__init__()
        self.project, self.place = keras.layers.Dense(config.width), keras.layers.Dense(config.width)
        self.blocks = [ExtentBlock(config.width) for _ in range(config.depth)]
        self.predict = keras.layers.Dense(6, kernel_initializer="zeros")
        self([tf.zeros([2, 5, 5, Dino.WIDTH]) for _ in config.blocks])

    def call(self, features: Sequence[Tensor], keep: Tensor | None = None) -> PatchBoxes:
        """`keep` multiplies the features' channels, for dropout."""
        joined, centres = tf.concat(features, axis=-1), patch_centres(features[0].shape[1])
        x = self.project(0.3 * (joined if keep is None else joined * keep))
        x = in_sequence(self.blocks, x + self.place(tf.constant(4 * centres[None] - 2)))
        reach, quality, objectness = tf.split(tf.cast(self.predict(layer_norm(x)), tf.float32), [4, 1, 1], axis=-1)
        # From the patch's far edge, as an object may be too small to hold its centre.
        before, after = tf.split(_REACH * tf.exp(reach) - 0.5 / len(centres), 2, axis=-1)
        boxes = tf.concat([centres - before, centres + after], axis=-1)
        return PatchBoxes(boxes, quality[..., 0], objectness[..., 0])
