"""Cosegmentation at work on a photo of any size, inside a graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.graphs import Graph
from editcore.layers import signed
from editcore.shipping import load_network
from editcore.tensor_files import load_arrays, read_notes
from editcore.weights import named_variables, save_variables
from editcore.windows import bounds, cut, extent, number_regions, resample, stretched
from instamask.coseg.config import CosegConfig
from instamask.coseg.networks import features_of, make_backbone, make_network

_ROOM = 1.7  # a close-up's sides over those of what it looks at
_SMALLEST = 0.3  # of a close-up's side, as a share of the photo's shorter one
_WIDEST, _MOST_SECTIONS = 2.5, 48  # a photo of a longer shape is looked at in sections of about this one
_MOST_PIXELS = 1_500_000  # a larger photo is searched at this size, which has detail enough for a close-up
_SPECK = 40  # a piece this many times smaller than the largest is dropped


class Finder:
    """`weights` is a `coseg` run's export, or what `save` wrote: the same with the `concepts` of some classes."""

    def __init__(self, weights: Path) -> None:
        self._network, self._config = load_network(weights, CosegConfig, make_network)
        self._backbone, self._notes = make_backbone(self._config, self._network), read_notes(weights)
        self.networks = [self._network, self._backbone]
        self.concepts = load_arrays(weights, "concepts.")
        inputs = [tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([2, self._network.CONCEPT])]
        self._look = Graph(self._looked, inputs)
        self._find = Graph(self._found, [*inputs, tf.TensorSpec([], tf.bool)])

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
        size = extent(photo)
        scale = tf.sqrt(_MOST_PIXELS / tf.reduce_prod(tf.cast(size, tf.float32)))
        smaller = tf.cast(tf.math.ceil(scale * tf.cast(size, tf.float32)), tf.int32)
        photo = tf.cond(scale < 1, lambda: tf.cast(resample(photo, smaller, "bilinear") + 0.5, tf.uint8), lambda: photo)
        return stretched(self._objects(photo, concepts, labelled), size)

    def _objects(self, photo: Tensor, concepts: Tensor, labelled: Tensor) -> Tensor:
        threshold, (starts, window) = self._config.threshold, _sections(extent(photo))
        whole = tf.shape(starts)[0] == 1

        def merged(maps: Tensor, start: Tensor) -> Tensor:
            more = self._in_window(photo, concepts, start, window)
            counts = whole | (tf.reduce_max(more[..., 1]) >= self._config.present)  # most sections show nothing
            return tf.where(counts & (more[..., :1] > maps[..., :1]), more, maps)

        first = tf.foldl(merged, starts, tf.zeros_like(photo, tf.float32), parallel_iterations=1)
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
        again = partial(self._in_window, photo, concepts, start, tf.cast(window, tf.int32))
        return tf.cond(tf.reduce_all(last - first < self._config.close_up * size), again, lambda: maps)

    def _in_window(self, photo: Tensor, concepts: Tensor, start: Tensor, window: Tensor) -> Tensor:
        """The maps of a window at the photo's size, with zeros around it."""
        return cut(tf.image.resize(self._look(cut(photo, start, window), concepts), window), -start, extent(photo))

    def _looked(self, window: Tensor, concepts: Tensor) -> Tensor:
        """Three square maps: the probability of the first concept's class, and both concepts' scores."""
        image = signed(tf.clip_by_value(resample(window, [self._config.size] * 2), 0, 255))[None]
        features = self._backbone(image)[-1]
        probability = tf.sigmoid(self._network(image, features, concepts[:1]))[0]
        scores = tf.stack([self._network.presence(features, one)[0] for one in tf.split(concepts, 2)], axis=-1)
        return tf.concat([probability, tf.image.resize(scores, probability.shape[:2])], axis=-1)


def _sections(size: Tensor) -> tuple[Tensor, Tensor]:
    """The starts and the size of the windows that cover a photo: itself, or a panorama's overlapping sections."""
    sides = tf.cast(size, tf.float32)
    length = tf.maximum(_WIDEST * tf.reduce_min(sides), tf.reduce_max(sides) / _MOST_SECTIONS)
    window = tf.math.ceil(tf.minimum(sides, length))
    gaps = tf.math.ceil(tf.reduce_max(sides - window) / (0.6 * length))
    shares = tf.range(gaps + 1)[:, None] / tf.maximum(gaps, 1)
    return tf.cast(shares * (sides - window), tf.int32), tf.cast(window, tf.int32)
