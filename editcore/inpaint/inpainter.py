"""The `Inpainter` interface, which both editors fill holes through, and its use on a photo of any size."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.checkpoint import load_network
from editcore.imageops.crops import crop_window, image_size, mask_bounds, paste, paste_mask
from editcore.imageops.detail import DetailTransfer
from editcore.imageops.morphology import connected_components, dilate, instance_ids
from editcore.imageops.pixels import composite, denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic
from editcore.imageops.sparse import LazyUpsample, Points
from editcore.inpaint.config import InpaintConfig, inpainter_weights
from editcore.inpaint.network import InpaintNetwork
from editcore.nn.randomness import StatelessRng

FEATHER = 4
"""In the network's pixels. A mask always misses some of its object's rim, so the hole is dilated by this much."""
_METHOD = b"fill-2"  # part of the cache key: raise it when the same weights come to give other fills
_CONTEXT = 1.6  # a window's side over its hole's
_NEAR = 8  # holes this many 256ths of the photo from a common point are filled together


class Inpainter(ABC):
    """A subclass gives `predict`, at one `size`, in TensorFlow's operations. `fill` applies that to any photo."""

    size: int
    """A multiple of 4."""
    networks: Sequence[keras.Layer] = ()
    """All that hold its variables, for an export."""

    @abstractmethod
    def predict(self, image: Tensor, hole: Tensor) -> Tensor:
        """`image` [1, size, size, 3] in [-1, 1], filled where `hole` [1, size, size, 1] is 1 and not 0."""

    @property
    def fingerprint(self) -> bytes:
        """Names what it computes, for caches."""
        weights = (array.tobytes() for network in self.networks for array in network.get_weights())
        return _METHOD + hashlib.sha256(b"".join(weights)).digest()

    def fill(self, photo: Tensor, hole: Tensor, feather: int = FEATHER) -> tuple[Tensor, Tensor]:
        """Fill the boolean `hole` [height, width] of a uint8 `photo` [height, width, 3].

        Gives the photo, and a uint8 mask with 255 wherever a pixel may have changed. With no `feather`, that is `hole`.
        """
        regions = connected_components(hole, _NEAR)
        filled, changed = tf.foldl(
            lambda done, number: self._fill_region(done, regions, number, feather),
            instance_ids(regions),
            (photo, tf.zeros_like(hole, tf.uint8)[..., None]),
        )
        return filled, tf.squeeze(changed, 2)

    def _fill_region(
        self, done: tuple[Tensor, Tensor], regions: Tensor, number: Tensor, feather: int
    ) -> tuple[Tensor, Tensor]:
        (canvas, changed), side = done, self.size
        first, last = mask_bounds(regions == number)
        wanted = tf.maximum(tf.cast(_CONTEXT * tf.cast(tf.reduce_max(last - first), tf.float32), tf.int32), side)
        size = tf.minimum(wanted, image_size(canvas))
        start = tf.clip_by_value((first + last - size) // 2, 0, image_size(canvas) - size)
        window, numbers = crop_window(canvas, start, size), crop_window(regions[..., None], start, size)

        def coarse(mask: Tensor) -> Tensor:
            return tf.sign(tf.image.resize(tf.cast(mask, tf.uint8), [side, side], "area"))

        hole = coarse(numbers >= number)  # later regions are hidden too, so that none is copied in
        alpha = tf.cast(numbers == number, tf.float32)
        if feather:
            feathered = tf.nn.avg_pool2d(dilate(coarse(alpha), feather - 1)[None], 3, 1, "SAME")[0]
            hole, alpha = dilate(hole, feather), tf.image.resize(feathered, size)
        picture = denormalize(self.predict(normalize(resize_bicubic(window, [side, side]))[None], hole[None])[0])

        smooth, detail = LazyUpsample(picture, size), DetailTransfer(picture, window, hole)
        lacks_detail = tf.cast(tf.reduce_max(size) > side, tf.float32)

        def filled(points: Points) -> Tensor:
            new = smooth.at(points) + lacks_detail * detail.at(points)
            return quantize(composite(new, points.read(window), points.read(alpha)))

        points = Points.of(touched := alpha > 0)
        return paste(canvas, points.written(window, points.map(filled)), start), paste_mask(changed, touched, start)


class NetworkInpainter(Inpainter):
    """Around a network of ours, which also takes one channel of noise, and states its `size`."""

    def __init__(self, network: keras.Layer) -> None:
        self.network, self.networks, self.size = network, [network], network.size

    def predict(self, image: Tensor, hole: Tensor) -> Tensor:
        return self.network(image, hole, StatelessRng(0).normal(hole.shape))


def load_inpainter(source: str | Path | Inpainter | None = None) -> Inpainter:
    """The in-painter of a `--task inpaint` run, or for None the shipped one. An `Inpainter` is itself."""
    if isinstance(source, Inpainter):
        return source
    return NetworkInpainter(load_inpaint_network(source))


def load_inpaint_network(run: str | Path | None = None) -> InpaintNetwork:
    return load_network(inpainter_weights(run), InpaintConfig, InpaintNetwork)[0]
