"""The `Inpainter` interface, which both editors fill holes through, and its use on a photo of any size."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editbase.cache import method_key
from editcore.checkpoint import load_network
from editcore.imageops.colour import match_colourfulness
from editcore.imageops.crops import crop_window, image_size, paste_mask, sample_window
from editcore.imageops.morphology import dilate
from editcore.imageops.pixels import composite, denormalize, normalize
from editcore.imageops.resize import resize_bicubic, shrink_mask, upsample_mask
from editcore.imageops.sparse import repaint
from editcore.inpaint.config import InpaintConfig, inpainter_weights, is_onnx
from editcore.inpaint.matching import without_bleeding
from editcore.inpaint.network import InpaintNetwork
from editcore.inpaint.texture import TexturedFill
from editcore.inpaint.windows import Window, Windows
from editcore.nn.graphs import Closure
from editcore.nn.randomness import StatelessRng

NOTHING = np.zeros((1, 1), bool)
"""An empty mask, where any resolution will do."""
_RIM = 4  # in the network's pixels
_SAMPLES = 4  # of a large window's pixels, along the side of each of the network's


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
    def closure(self) -> Closure:
        """A subclass's code may change unseen, so its graphs are not cached."""
        return Closure(None, self.networks)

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
            own = self._coarse(self._sample(window, mask, mask) & self._sample(window, window.own, mask))
            return paste_mask(hole, upsample_mask(dilate(own, _RIM), window.size), window.start)

        return tf.foldl(add, tf.range(windows.count), mask[..., None], parallel_iterations=1)[..., 0]

    def fill(self, photo: Tensor, hole: Tensor, hidden: Tensor | None = None) -> Tensor:
        """A uint8 `photo` [height, width, 3] with its `hole` [height, width] filled, and nothing else changed.

        What the boolean `hidden` covers, at any resolution, is not looked at, so none of it is smeared into the fill.
        """
        windows, hidden = Windows(tf.cast(hole, tf.bool), self.size), NOTHING if hidden is None else hidden
        return tf.foldl(
            lambda canvas, number: self._fill_window(canvas, photo, hole, hidden, windows[number]),
            tf.range(windows.count),
            photo,
            parallel_iterations=1,
        )

    def _fill_window(self, canvas: Tensor, photo: Tensor, hole: Tensor, hidden: Tensor, window: Window) -> Tensor:
        start, size = window.start, window.size
        holes, unfilled, kept = (
            tf.cast(self._sample(window, mask, photo), tf.bool) for mask in (hole, window.unfilled, hidden)
        )
        image = resize_bicubic(self._sample(window, canvas, photo), [self.size] * 2)
        unseen = self._coarse((holes & unfilled) | kept)
        picture = denormalize(self.predict(normalize(image)[None], unseen[None])[0])
        made_up = self._coarse(holes | kept)
        fill = TexturedFill(composite(picture, image, made_up), made_up, photo, start, size)

        def marks(first: Tensor, sides: Tensor) -> Tensor:
            own = sample_window(window.own, first, sides, photo_size=image_size(photo))
            return own & tf.cast(crop_window(hole[..., None], first, sides)[..., 0], tf.bool)

        return repaint(canvas, start, size, marks, lambda points: (fill.at(points.moved(*tf.unstack(-start))), 1.0))

    def _sample(self, window: Window, image: Tensor, photo: Tensor) -> Tensor:
        return sample_window(image, window.start, window.size, _SAMPLES * self.size, image_size(photo))

    def _coarse(self, mask: Tensor) -> Tensor:
        """Float [size, size, 1]: 1 on each of the network's pixels that a window's mask touches."""
        return tf.sign(shrink_mask(mask[..., None], [self.size] * 2))


class NetworkInpainter(Inpainter):
    """Around a network of ours, which also takes one channel of noise, and states its `size`."""

    def __init__(self, network: keras.Layer) -> None:
        self.network, self.networks, self.size = network, [network], network.size

    @property
    def closure(self) -> Closure:
        ours = type(self) is NetworkInpainter and type(self.network) is InpaintNetwork
        return Closure(self.size if ours else None, self.networks)

    def predict(self, image: Tensor, hole: Tensor) -> Tensor:
        """The network has seen few grey or sepia photos, and would tint their fills. The paper's is left to bleed."""
        filled = denormalize(self.network(image, hole, StatelessRng(0).normal(hole.shape))[0])
        if isinstance(self.network, InpaintNetwork):
            filled = without_bleeding(filled, hole[0])
        return normalize(match_colourfulness(filled, denormalize(image[0]), 1 - hole[0]))[None]


def load_inpainter(source: str | Path | Inpainter | None = None) -> Inpainter:
    """The in-painter of a `--task inpaint` run or an ONNX file, or for None the shipped one."""
    if isinstance(source, Inpainter):
        return source
    if is_onnx(source):
        from editcore.inpaint.onnx import OnnxInpainter

        return OnnxInpainter(inpainter_weights(source))
    return NetworkInpainter(load_inpaint_network(source))


def load_inpaint_network(run: str | Path | None = None) -> InpaintNetwork:
    return load_network(inpainter_weights(run), InpaintConfig, InpaintNetwork)[0]
