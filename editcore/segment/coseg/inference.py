"""Cosegmentation at work on a photo of any size, inside a graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.checkpoint import load_arrays, load_network, named_variables, read_metadata, save_variables
from editcore.imageops.crops import crop_window, image_size, mask_bounds
from editcore.imageops.morphology import connected_components, instance_areas
from editcore.imageops.pixels import network_input, quantize
from editcore.imageops.resize import resize_bilinear, resize_nearest
from editcore.nn.graphs import PHOTO, Closure, InferenceFunction
from editcore.segment.coseg.config import CosegConfig
from editcore.segment.coseg.networks import features_of, make_backbone, make_network

_CONTEXT = 1.7  # a close-up's sides over those of what it looks at
_SMALLEST = 0.3  # of a close-up's side, as a share of the photo's shorter one
_WIDEST, _MAX_SECTIONS = 2.5, 48  # a photo of a longer shape is looked at in sections of about this one
_MAX_PIXELS = 1_500_000  # a larger photo is searched at this size, which has detail enough for a close-up
_LIKE, _STEEPNESS = 0.35, 15.0
_SPECK = 40  # a piece this many times smaller than the largest is dropped


class Cosegmenter:
    """`weights` is a `coseg` run's export, or what `save` wrote: the same with the `prototypes` of some classes.

    Photos are uint8 [height, width, 3], and instance maps int32 [height, width].
    """

    def __init__(self, weights: Path) -> None:
        self._network, self.config = load_network(weights, CosegConfig, make_network)
        self._backbone = make_backbone(self.config, self._network, shared=True)
        self._metadata = read_metadata(weights)
        self.closure = Closure(self.config, [self._network, self._backbone])
        self.prototypes = load_arrays(weights, "concepts.")
        inputs = [PHOTO, tf.TensorSpec([2, self._network.PROTOTYPE_SIZE])]
        self._predict = InferenceFunction(self._predicted, inputs)
        self._find = InferenceFunction(self._found, [*inputs, tf.TensorSpec([], tf.bool)], self.closure)

    def segment(self, photo: Tensor, prototype: Tensor) -> Tensor:
        """The instance map of a photo that is known to show the prototype's class."""
        return self._find(photo, tf.stack([prototype, prototype]), np.True_)

    def search(self, photo: Tensor, prototype: Tensor, rival: Tensor) -> Tensor:
        """The same for any photo: an object must score enough, and no higher under the `rival` prototype."""
        return self._find(photo, tf.stack([prototype, rival]), np.False_)

    def prototype(self, photos: Sequence[Path]) -> np.ndarray:
        return self._network.prototype(features_of(photos, self.config.group_size, self.config, self._backbone))

    def class_map(self, image: Tensor, features: Tensor, prototype: Tensor) -> Tensor:
        """[1, side, side, 1] on the features' grid. The head always marks something, so that must also score enough."""
        marked = resize_bilinear(tf.sigmoid(self._network(image, features, prototype[None])), features.shape[1])
        scores = self._network.presence(features, prototype[None])[..., None]
        mean = tf.reduce_sum(marked * scores) / (tf.reduce_sum(marked) + 1e-3)
        return marked * tf.sigmoid(_STEEPNESS * (mean - _LIKE))

    def save(self, path: Path, prototypes: Mapping[str, np.ndarray]) -> None:
        named = {f"concepts.{name}": tf.constant(prototype) for name, prototype in prototypes.items()}
        save_variables(path, named_variables(self._network) | named, self._metadata)

    def _found(self, photo: Tensor, prototypes: Tensor, labelled: Tensor) -> Tensor:
        size = image_size(photo)
        scale = tf.sqrt(_MAX_PIXELS / tf.reduce_prod(tf.cast(size, tf.float32)))
        smaller = tf.cast(tf.math.ceil(scale * tf.cast(size, tf.float32)), tf.int32)
        photo = tf.cond(scale < 1, lambda: quantize(tf.image.resize(photo, smaller, antialias=True)), lambda: photo)
        return resize_nearest(self._objects(photo, prototypes, labelled), size)

    def _objects(self, photo: Tensor, prototypes: Tensor, labelled: Tensor) -> Tensor:
        threshold, (starts, window) = self.config.threshold, _sections(image_size(photo))
        whole = tf.shape(starts)[0] == 1

        def merged(maps: Tensor, start: Tensor) -> Tensor:
            more = self._in_window(photo, prototypes, start, window)
            counts = whole | (tf.reduce_max(more[..., 1]) >= self.config.present)  # most sections show nothing
            return tf.where(counts & (more[..., :1] > maps[..., :1]), more, maps)

        first = tf.foldl(merged, starts, tf.zeros_like(photo, tf.float32), parallel_iterations=1)
        seen = tf.reduce_any(first[..., 0] > threshold)
        maps = tf.cond(seen, lambda: self._zoomed(photo, prototypes, first), lambda: first)
        objects = connected_components(maps[..., 0] > threshold, reach=1)
        areas = instance_areas(objects)
        own, rival = tf.unstack(tf.math.unsorted_segment_mean(maps[..., 1:], objects, tf.size(areas)), axis=1)
        kept = (areas > tf.reduce_max(areas) // _SPECK) & (labelled | (own >= tf.maximum(rival, self.config.present)))
        return tf.gather(tf.cumsum(tf.cast(kept, tf.int32)) * tf.cast(kept, tf.int32), objects)

    def _zoomed(self, photo: Tensor, prototypes: Tensor, maps: Tensor) -> Tensor:
        """`maps` again from a window around all that they mark, if that is small."""
        size = tf.cast(image_size(photo), tf.float32)
        first, last = (tf.cast(corner, tf.float32) for corner in mask_bounds(maps[..., 0] > self.config.threshold))
        side = tf.maximum(_CONTEXT * tf.reduce_max(last - first), _SMALLEST * tf.reduce_min(size))
        window = tf.math.ceil(tf.minimum(side, size))
        start = tf.cast(tf.clip_by_value((first + last - window) / 2, 0, size - window), tf.int32)
        again = partial(self._in_window, photo, prototypes, start, tf.cast(window, tf.int32))
        return tf.cond(tf.reduce_all(last - first < self.config.close_up * size), again, lambda: maps)

    def _in_window(self, photo: Tensor, prototypes: Tensor, start: Tensor, window: Tensor) -> Tensor:
        """The maps of a window at the photo's size, with zeros around it."""
        return crop_window(
            tf.image.resize(self._predict(crop_window(photo, start, window), prototypes), window),
            -start,
            image_size(photo),
        )

    def _predicted(self, window: Tensor, prototypes: Tensor) -> Tensor:
        """[side, side, 3]: the probability of the first prototype's class, and both prototypes' scores."""
        image = network_input(window, self.config.size)
        features = self._backbone(image)[-1]
        probability = tf.sigmoid(self._network(image, features, prototypes[:1]))[0]
        scores = tf.stack([self._network.presence(features, one)[0] for one in tf.split(prototypes, 2)], axis=-1)
        return tf.concat([probability, tf.image.resize(scores, probability.shape[:2])], axis=-1)


def _sections(size: Tensor) -> tuple[Tensor, Tensor]:
    """The starts and the size of the windows that cover a photo: itself, or a panorama's overlapping sections."""
    sides = tf.cast(size, tf.float32)
    length = tf.maximum(_WIDEST * tf.reduce_min(sides), tf.reduce_max(sides) / _MAX_SECTIONS)
    window = tf.math.ceil(tf.minimum(sides, length))
    gaps = tf.math.ceil(tf.reduce_max(sides - window) / (0.6 * length))
    shares = tf.range(gaps + 1)[:, None] / tf.maximum(gaps, 1)
    return tf.cast(shares * (sides - window), tf.int32), tf.cast(window, tf.int32)
