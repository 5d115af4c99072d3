"""Deep GrabCut at work on a photo. The same code runs eagerly, and inside the SavedModel's graph."""

from functools import partial
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.checkpoint import load_network
from editcore.imageops.crops import crop_window
from editcore.imageops.pixels import normalize
from editcore.imageops.resize import resize_bicubic
from editcore.nn.graphs import InferenceFunction
from editcore.segment.grabcut.config import GrabCutConfig
from editcore.segment.grabcut.networks import make_backbone, make_head

_ENLARGEMENT = 2.0  # a box goes to the smallest input size that enlarges it this much, or else to the largest


class DeepGrabCut:
    def __init__(self, weights: Path) -> None:
        self._head, self._config = load_network(weights, GrabCutConfig, make_head)
        self._backbone, self._sizes = make_backbone(self._config, shared=True), sorted(self._config.sizes)
        self.networks = [network for network in (self._head, self._backbone) if isinstance(network, keras.Layer)]
        crop = [tf.TensorSpec([None, None, 3], tf.uint8)]
        self._at_size = [InferenceFunction(partial(self._mask, size=size), crop) for size in self._sizes]

    def __call__(self, photo: Tensor, start: Tensor, size: Tensor) -> Tensor:
        """The boolean mask [*size] of the object in a box of a uint8 photo [height, width, 3].

        Run eagerly, it traces only the input sizes that occur.
        """
        rim = tf.cast(tf.round(self._config.margin * tf.cast(size, tf.float32)), tf.int32)
        crop = crop_window(photo, start - rim, size + 2 * rim)
        wanted = _ENLARGEMENT * tf.cast(tf.reduce_max(size), tf.float32)
        too_small = tf.reduce_sum(tf.cast(tf.constant(self._sizes[:-1], tf.float32) < wanted, tf.int32))
        return tf.slice(tf.switch_case(too_small, [partial(mask, crop) for mask in self._at_size]), rim, size)

    def _mask(self, crop: Tensor, *, size: int) -> Tensor:
        image = normalize(tf.clip_by_value(resize_bicubic(crop, [size, size]), 0, 255))[None]
        probability = tf.sigmoid(self._head(image, self._backbone(image)))[0]
        return tf.image.resize(probability, tf.shape(crop)[:2])[..., 0] > self._config.threshold
