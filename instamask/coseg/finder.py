"""Cosegmentation at work on a photo of any size, inside a graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.layers import signed
from editcore.shipping import load_network
from editcore.tensor_files import load_arrays, read_notes
from editcore.weights import named_variables, save_variables
from editcore.windows import bounds, cut, extent, number_regions, resample
from instamask.coseg.config import CosegConfig
from instamask.coseg.networks import features_of, make_backbone, make_network

_ROOM = 1.7  # a close-up's sides over those of what it looks at
_SMALLEST = 0.3  # of a close-up's side, as a share of the photo's shorter one
_SPECK = 40  # a piece this many times smaller than the largest is dropped


class Finder:
    """`weights` is a `coseg` run's export, or what `save` wrote: the same with the `concepts` of some classes."""

    def __init__(self, weights: Path) -> None:
        self._network, self._config = load_network(weights, CosegConfig, make_network)
        self._backbone, self._notes = make_backbone(self._config, self._network), read_notes(weights)
        self.networks = [self._network, self._backbone]
        self.concepts = load_arrays(weights, "concepts.")
        inputs = [tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([2, self._network.CONCEPT])]
        self._look = tf.function(self._looked, inputs, autograph=False)
        self._find = tf.function(self._found, [*inputs, tf.TensorSpec([], tf.bool)], autograph=False)

    def outline(self, photo: Tensor, concept: Tensor) -> Tensor:
        """An int32 object map, for a photo that is known to show the concept's class."""
        return self._find(photo, tf.stack([concept, concept]), np.True_)

    def search(self, photo: Tensor, concept: Tensor, rival: Tensor) -> Tensor:
        """The same for any photo: an object must score enough, and no higher as the `rival` concept."""
        return self._find(photo, tf.stack([concept, rival]), np.False_)

    def concept(self, photos: Sequence[Path]) -> np.ndarray:
        return self._network.concept(features_of(photos, self._config.group_size, self._config, self._backbone))

    def save(self, path: Path, concepts: Mapping[str, np.ndarray]) -> None:
        named = {f"concepts.{name}": tf.constant(concept) for name, concept in concepts.items()}
        save_variables(path, named_variables(self._network) | named, self._notes)

    def _found(self, photo: Tensor, concepts: Tensor, labelled: Tensor) -> Tensor:
        size, threshold = extent(photo), self._config.threshold
        first = tf.image.resize(self._look(photo, concepts), size)
        seen = tf.reduce_any(first[..., 0] > threshold)
        maps = tf.cond(seen, lambda: self._closer(photo, concepts, first), lambda: first)
        objects = number_regions(maps[..., 0] > threshold, reach=1)
        count = tf.reduce_max(objects) + 1
        areas = tf.math.bincount(tf.reshape(objects, [-1]), minlength=count) * tf.minimum(tf.range(count), 1)
        own, rival = tf.unstack(tf.math.unsorted_segment_mean(maps[..., 1:], objects, count), axis=1)
        kept = (areas > tf.reduce_max(areas) // _SPECK) & (labelled | (own >= tf.maximum(rival, self._config.present)))
        return tf.gather(tf.cumsum(tf.cast(kept, tf.int32)) * tf.cast(kept, tf.int32), objects)

    def _closer(self, photo: Tensor, concepts: Tensor, maps: Tensor) -> Tensor:
        """`maps` again from a window around all that they mark, if that is small."""
        size = tf.cast(extent(photo), tf.float32)
        first, last = (tf.cast(corner, tf.float32) for corner in bounds(maps[..., 0] > self._config.threshold))
        side = tf.maximum(_ROOM * tf.reduce_max(last - first), _SMALLEST * tf.reduce_min(size))
        window = tf.math.ceil(tf.minimum(side, size))
        start = tf.cast(tf.clip_by_value((first + last - window) / 2, 0, size - window), tf.int32)
        window = tf.cast(window, tf.int32)

        def again() -> Tensor:
            return cut(tf.image.resize(self._look(cut(photo, start, window), concepts), window), -start, extent(photo))

        return tf.cond(tf.reduce_all(last - first < self._config.close_up * size), again, lambda: maps)

    def _looked(self, window: Tensor, concepts: Tensor) -> Tensor:
        """Three square maps: the probability of the first concept's class, and both concepts' scores."""
        image = signed(tf.clip_by_value(resample(window, [self._config.size] * 2), 0, 255))[None]
        features = self._backbone(image)[-1]
        probability = tf.sigmoid(self._network(image, features, concepts[:1]))[0]
        scores = tf.stack([self._network.presence(features, one)[0] for one in tf.split(concepts, 2)], axis=-1)
        return tf.concat([probability, tf.image.resize(scores, probability.shape[:2])], axis=-1)
