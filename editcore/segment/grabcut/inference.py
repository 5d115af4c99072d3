"""Deep GrabCut at work on a photo. The same code runs eagerly, and inside the SavedModel's graph."""

from functools import partial
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.checkpoint import load_network
from editcore.imageops.crops import crop_window, roi_align
from editcore.imageops.pixels import network_input
from editcore.imageops.resize import upsample_mask
from editcore.nn.graphs import PHOTO, Closure, InferenceFunction
from editcore.segment.boxes import relative_to
from editcore.segment.grabcut.config import GrabCutConfig
from editcore.segment.grabcut.networks import make_backbone, make_head
from editcore.segment.tiles import window_boxes

MASK_SIDE = 112
_ENLARGEMENT = 2.0  # a box goes to the smallest input size that enlarges it this much, or else to the largest


class DeepGrabCut:
    def __init__(self, weights: Path) -> None:
        self._head, self._config = load_network(weights, GrabCutConfig, make_head)
        self._backbone, self._sizes = make_backbone(self._config, shared=True), sorted(self._config.sizes)
        networks = [network for network in (self._head, self._backbone) if isinstance(network, keras.Layer)]
        self.closure, inputs = Closure(self._config, networks), [PHOTO, tf.TensorSpec([None, 4])]
        self._at_size = [
            InferenceFunction(partial(self._logits, size=size), inputs, self.closure + Closure(size))
            for size in self._sizes
        ]

    def __call__(self, photo: Tensor, start: Tensor, size: Tensor, enlargement: float = _ENLARGEMENT) -> Tensor:
        """The boolean mask [*size] of the object in a box of a uint8 photo [height, width, 3]."""
        (logits,) = tf.unstack(
            self.logits(photo, start, size, window_boxes(tf.stack([start, size])[None]), enlargement)
        )
        return upsample_mask(tf.sigmoid(logits) + (0.5 - self._config.threshold), size)[..., 0]

    def logits(
        self, photo: Tensor, start: Tensor, size: Tensor, over: Tensor, enlargement: float = _ENLARGEMENT
    ) -> Tensor:
        """[count, MASK_SIDE, MASK_SIDE, 1] over each of the boxes `over` [count, 4], which may be a little wider.

        Run eagerly, it traces only the input sizes that occur.
        """
        rim = tf.cast(tf.round(self._config.margin * tf.cast(size, tf.float32)), tf.int32)
        crop = crop_window(photo, start - rim, size + 2 * rim)
        wanted = enlargement * tf.cast(tf.reduce_max(size), tf.float32)
        too_small = tf.reduce_sum(tf.cast(tf.constant(self._sizes[:-1], tf.float32) < wanted, tf.int32))
        boxes = relative_to(over, window_boxes(tf.stack([start - rim, size + 2 * rim])[None]))
        logits = tf.switch_case(too_small, [partial(logits, crop, boxes) for logits in self._at_size])
        return tf.ensure_shape(logits, [over.shape[0], MASK_SIDE, MASK_SIDE, 1])

    def _logits(self, crop: Tensor, boxes: Tensor, *, size: int) -> Tensor:
        image = network_input(crop, size)
        logits = self._head(image, self._backbone(image))
        return roi_align(tf.repeat(logits, tf.shape(boxes)[0], axis=0), boxes, MASK_SIDE)
