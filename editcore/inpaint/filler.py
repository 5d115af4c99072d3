"""The in-painter at work on a photo of any size."""

import hashlib
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.detail import Detail
from editcore.inpaint.config import InpaintConfig
from editcore.inpaint.network import InpaintNetwork
from editcore.layers import signed, unsigned
from editcore.randomness import Randomness
from editcore.shipping import load_network
from editcore.windows import (
    Enlargement,
    Points,
    blended,
    bounds,
    cut,
    extent,
    grown,
    marked,
    number_regions,
    numbers_in,
    paste,
    resample,
)

SHIPPED = Path(__file__).parent / "inpainter.safetensors"
_METHOD = b"fill-2"  # part of the cache key: raise it when the same weights come to give other fills
_CONTEXT = 1.6  # a window's side over its hole's
RIM = 4  # in the network's pixels: a mask always misses some of its object's rim
_NEAR = 8  # holes this many 256ths of the photo from a common point are filled together


class Filler:
    """`network` maps images, holes and noise to filled images, at its `size`."""

    def __init__(self, network: keras.Layer) -> None:
        self.network = network

    @classmethod
    def load(cls, weights: Path = SHIPPED) -> "Filler":
        return cls(load_network(weights, InpaintConfig, InpaintNetwork)[0])

    @property
    def method(self) -> bytes:
        """Names what it computes, for caches."""
        return _METHOD + hashlib.sha256(b"".join(array.tobytes() for array in self.network.get_weights())).digest()

    def __call__(self, photo: Tensor, hole: Tensor) -> Tensor:
        """A uint8 photo with its boolean `hole`, grown a little, filled. All other pixels stay as they are."""
        return self.fill(photo, hole)[0]

    def fill(self, photo: Tensor, hole: Tensor, rim: int = RIM) -> tuple[Tensor, Tensor]:
        """The filled photo, and a mask with 255 wherever a pixel may have changed. With no `rim`, that is `hole`."""
        regions = number_regions(hole, _NEAR)
        filled, changed = tf.foldl(
            lambda done, number: self._fill_region(done, regions, number, rim),
            numbers_in(regions),
            (photo, tf.zeros_like(hole, tf.uint8)[..., None]),
        )
        return filled, tf.squeeze(changed, 2)

    def _fill_region(
        self, done: tuple[Tensor, Tensor], regions: Tensor, number: Tensor, rim: int
    ) -> tuple[Tensor, Tensor]:
        (canvas, changed), side = done, self.network.size
        first, last = bounds(regions == number)
        wanted = tf.maximum(tf.cast(_CONTEXT * tf.cast(tf.reduce_max(last - first), tf.float32), tf.int32), side)
        size = tf.minimum(wanted, extent(canvas))
        start = tf.clip_by_value((first + last - size) // 2, 0, extent(canvas) - size)
        window, numbers = cut(canvas, start, size), cut(regions[..., None], start, size)

        def coarse(mask: Tensor) -> Tensor:
            return tf.sign(tf.image.resize(tf.cast(mask, tf.uint8), [side, side], "area"))

        hole = coarse(numbers >= number)  # later regions are hidden too, so that none is copied in
        weight = tf.cast(numbers == number, tf.float32)
        if rim:
            feathered = tf.nn.avg_pool2d(grown(coarse(weight), rim - 1)[None], 3, 1, "SAME")[0]
            hole, weight = grown(hole, rim), tf.image.resize(feathered, size)
        noise = Randomness(0).normal([1, side, side, 1])
        picture = unsigned(self.network(signed(resample(window, [side, side]))[None], hole[None], noise)[0])

        smooth, detail = Enlargement(picture, size), Detail(picture, window, hole)
        lacks_detail = tf.cast(tf.reduce_max(size) > side, tf.float32)

        def filled(points: Points) -> Tensor:
            new = smooth.at(points) + lacks_detail * detail.at(points)
            return blended(points.read(window), new, points.read(weight))

        points = Points.of(touched := weight > 0)
        return paste(canvas, points.written(window, points.map(filled)), start), marked(changed, touched, start)
