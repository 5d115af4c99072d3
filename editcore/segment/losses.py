"""The targets and losses of both mask networks. Logits, masks and weights are [batch, height, width, 1]."""

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.records import VOID
from editcore.imageops.resize import resize_bilinear

_BORDER = 4  # VOC's void band around each object is about this many pixels deep on either side


def resolve_void(drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mask's target and loss weight, uint8 [height, width].

    A thin void band goes to the nearer side at half weight; other void is ignored.
    """
    to_object, to_rest = (cv2.distanceTransform((drawn != side).astype(np.uint8), cv2.DIST_L2, 3) for side in (1, 0))
    weight = np.where(drawn == VOID, 128 * (np.minimum(to_object, to_rest) <= _BORDER), 255)
    return 255 * (to_object <= np.minimum(to_rest, _BORDER)).astype(np.uint8), weight.astype(np.uint8)


def cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    errors = tf.nn.sigmoid_cross_entropy_with_logits(target, logits)
    return tf.reduce_sum(weight * errors) / tf.maximum(tf.reduce_sum(weight), 1.0)


def soft_iou(mask: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The mean over the batch of each mask's weighted IoU."""
    intersection = tf.reduce_sum(weight * mask * target, axis=[1, 2, 3])
    union = tf.reduce_sum(weight * (mask + target), axis=[1, 2, 3]) - intersection
    return tf.reduce_mean(intersection / tf.maximum(union, 1.0))


def targets(layers: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The last two of a sample's uint8 layers, its target and its weight, from 0 to 1 at `size`."""
    return tf.split(resize_bilinear(tf.cast(layers[..., -2:], tf.float32) / 255, size), 2, axis=-1)
