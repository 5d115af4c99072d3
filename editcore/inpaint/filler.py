"""The in-painter at work on a photo of any size."""

import hashlib
from pathlib import Path

import tensorflow as tf
from tensorflow import Tensor

from editcore.detail import borrowed_detail
from editcore.inpaint.config import InpaintConfig
from editcore.inpaint.network import InpaintNetwork
from editcore.layers import signed, unsigned
from editcore.randomness import Randomness
from editcore.shipping import load_network
from editcore.windows import bounds, cut, extent, grown, number_regions, numbers_in, paste, resample

SHIPPED = Path(__file__).parent / "inpainter.safetensors"
_METHOD = b"fill-1"  # part of the cache key: raise it when the same weights come to give other fills
_CONTEXT = 1.6  # a window's side over its hole's
_GROWTH = 4  # in the network's pixels: a mask always misses some of its object's rim
_NEAR = 8  # holes this many 256ths of the photo from a common point are filled together


class Filler:
    def __init__(self, weights: Path = SHIPPED) -> None:
        self.network, _ = load_network(weights, InpaintConfig, InpaintNetwork)
        self.method = _METHOD + hashlib.sha256(weights.read_bytes()).digest()

    def __call__(self, photo: Tensor, hole: Tensor) -> Tensor:
        """A uint8 photo with its boolean `hole`, grown a little, filled. All other pixels stay as they are."""
        regions = number_regions(hole, _NEAR)
        return tf.foldl(lambda canvas, number: self._fill_region(canvas, regions, number), numbers_in(regions), photo)

    def _fill_region(self, photo: Tensor, regions: Tensor, number: Tensor) -> Tensor:
        side = self.network.size
        first, last = bounds(regions == number)
        wanted = tf.maximum(tf.cast(_CONTEXT * tf.cast(tf.reduce_max(last - first), tf.float32), tf.int32), side)
        size = tf.minimum(wanted, extent(photo))
        start = tf.clip_by_value((first + last - size) // 2, 0, extent(photo) - size)
        window, numbers = cut(photo, start, size), cut(regions[..., None], start, size)

        def coarse(mask: Tensor) -> Tensor:
            return tf.sign(tf.image.resize(tf.cast(mask, tf.float32), [side, side], "area"))

        hole = grown(coarse(numbers >= number), _GROWTH)  # later regions are hidden too, so that none is copied in
        noise = Randomness(0).normal([1, side, side, 1])
        picture = unsigned(self.network(signed(resample(window, [side, side]))[None], hole[None], noise)[0])
        feathered = tf.nn.avg_pool2d(grown(coarse(numbers == number), _GROWTH - 1)[None], 3, 1, "SAME")[0]
        weight = tf.image.resize(feathered, size)

        points = tf.cast(tf.where(weight[..., 0] > 0), tf.int32)
        filled = tf.gather_nd(resample(picture, size), points) + tf.cond(
            tf.reduce_max(size) > side, lambda: borrowed_detail(picture, window, hole, points), lambda: 0.0
        )
        old = tf.cast(tf.gather_nd(window, points), tf.float32)
        new = tf.saturate_cast(tf.round(old + tf.gather_nd(weight, points) * (filled - old)), tf.uint8)
        return paste(photo, tf.tensor_scatter_nd_update(window, points, new), start)
