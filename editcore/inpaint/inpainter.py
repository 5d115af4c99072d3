"""The `Inpainter` interface, which both editors fill holes through, and its use on a photo of any size."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from editbase.cache import method_key
from editcore.checkpoint import load_network
from editcore.imageops.crops import crop_window, paste_mask
from editcore.imageops.detail import DetailTransfer
from editcore.imageops.morphology import dilate
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic, shrink_mask, upsample_mask
from editcore.imageops.sparse import LazyUpsample, Points, repaint
from editcore.inpaint.config import InpaintConfig, inpainter_weights
from editcore.inpaint.network import InpaintNetwork
from editcore.inpaint.windows import Window, Windows
from editcore.nn.randomness import StatelessRng

_RIM = 4  # in the network's pixels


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
        return method_key(__name__, type(self).__name__, hashlib.sha256(b"".join(weights)).hexdigest())

    def grow(self, mask: Tensor) -> Tensor:
        """The hole for a boolean `mask` [height, width]. Masks miss their objects' rims, so it is dilated a little.

        Each part gains the same few pixels at the scale that it is filled at, so a thin one stays thin.
        """
        windows = Windows(mask, self.size)

        def add(hole: Tensor, number: Tensor) -> Tensor:
            window = windows[number]
            grown = upsample_mask(dilate(self._coarse(window.own), _RIM), window.size)
            return paste_mask(hole, grown, window.start)

        return tf.foldl(add, tf.range(windows.count), mask[..., None], parallel_iterations=1)[..., 0]

    def fill(self, photo: Tensor, hole: Tensor, hidden: Tensor | None = None, origin: Tensor | int = 0) -> Tensor:
        """A uint8 `photo` [height, width, 3] with its boolean `hole` [height, width] filled, and nothing else changed.

        What the boolean `hidden` covers is not looked at either, so that none of it is smeared into the fill.
        To save memory, `photo` may be only the part that `reach` names, with its first point as `origin`.
        """
        windows = Windows(hole, self.size)
        return tf.foldl(
            lambda canvas, number: self._fill_window(canvas, windows[number], hidden, origin),
            tf.range(windows.count),
            photo,
            parallel_iterations=1,
        )

    def reach(self, hole: Tensor) -> tuple[Tensor, Tensor]:
        """The first point of all that `fill` reads for a hole that is not empty, and the point past the last."""
        starts, sizes = tf.unstack(Windows(hole, self.size).places, axis=1)
        return tf.reduce_min(starts, axis=0), tf.reduce_max(starts + sizes, axis=0)

    def _fill_window(self, canvas: Tensor, window: Window, hidden: Tensor | None, origin: Tensor | int) -> Tensor:
        pixels, unseen = crop_window(canvas, window.start - origin, window.size), window.unfilled
        if hidden is not None:
            unseen |= crop_window(hidden[..., None], window.start, window.size)
        hole, enlarged = self._coarse(unseen), tf.reduce_max(window.size) > self.size
        image = resize_bicubic(pixels, [self.size] * 2)
        picture = denormalize(self.predict(normalize(image)[None], hole[None])[0])
        smooth, detail = LazyUpsample(picture, window.size), DetailTransfer(picture, pixels, image, hole)

        def colours(points: Points, _: Tensor) -> Tensor:
            return quantize(smooth.at(points) + tf.cast(enlarged, tf.float32) * detail.at(points))

        return repaint(canvas, window.start - origin, pixels, window.own, colours)

    def _coarse(self, mask: Tensor) -> Tensor:
        """Float [size, size, 1]: 1 on each of the network's pixels that a window's mask touches."""
        return tf.sign(shrink_mask(mask, [self.size] * 2))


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
