"""Convolutions that keep to oneDNN's fast kernels on a CPU.

TensorFlow 2.22 falls back to a reference implementation, some 300 times slower, for a batch of one, for a kernel that
is larger than its map, and for the kernel's gradient under a dilation. So one image is convolved as a volume of depth
one, a small map is padded beforehand, and a dilated convolution is a batch of plain ones.
"""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.winograd import pays, winograd


def convolve(x: Tensor, kernel: Tensor, stride: int = 1, dilation: int = 1, padding: str = "SAME") -> Tensor:
    """`tf.nn.conv2d`, with a stride or a dilation. The padding "MIRROR" reflects the map at its edges."""
    reach = list(kernel.shape[:2])
    if stride == dilation == 1 and not _under_xla() and pays(x, kernel):
        return winograd(x, kernel, 0 if padding == "VALID" else reach[0] - 1, mirror=padding == "MIRROR")
    if padding == "MIRROR":
        rims = [(dilation * (span - 1) // 2, dilation * span // 2) for span in reach]
        x, padding = tf.pad(x, [(0, 0), *rims, (0, 0)], "REFLECT"), "VALID"
    if dilation > 1:
        return tf.nn.with_space_to_batch(
            x, [dilation] * 2, padding, lambda y, _, edge: convolve(y, kernel, padding=edge), reach
        )
    unfold = x.dtype == tf.bfloat16 and not _under_xla() and np.prod(x.shape[:3]) <= stride**2 * kernel.shape[3]
    if padding == "SAME" and (unfold or min(x.shape[1:3]) < max(reach)):
        extra = [max(span - 1 - (side - 1) % stride, 0) for side, span in zip(x.shape[1:3], reach, strict=True)]
        x, padding = tf.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in extra), (0, 0)]), "VALID"
    if unfold:
        return _unfolded(x, kernel, stride)
    if not _alone(x):
        return tf.nn.conv2d(x, kernel, stride, padding)
    volume = tf.nn.conv3d(tf.expand_dims(x, 0), tf.expand_dims(kernel, 0), [1, 1, stride, stride, 1], padding)
    return tf.squeeze(volume, 0)


def _unfolded(x: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """One matrix product with all windows. Where they are few, oneDNN takes longer over repacking a bfloat16 kernel."""
    (*maps, inputs), (*reach, _, outputs) = x.shape, kernel.shape
    pixels = np.arange(np.prod(maps), dtype=np.int32).reshape(maps)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, reach, (1, 2))[:, ::stride, ::stride]
    rows = tf.reshape(tf.gather(tf.reshape(x, [-1, inputs]), windows.ravel()), [np.prod(windows.shape[:3]), -1])
    return tf.reshape(tf.matmul(rows, tf.reshape(kernel, [-1, outputs])), [*windows.shape[:3], outputs])


class Conv(keras.layers.Conv2D):
    def __init__(self, width: int, kernel: int = 3, stride: int = 1, *, mirror: bool = False, **options: Any) -> None:
        super().__init__(width, kernel, stride, "same", **options)
        self._edge = "MIRROR" if mirror else "SAME"

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        return convolve(x, kernel, self.strides[0], self.dilation_rate[0], self._edge)


class UpConv(Conv):
    """Nearest-neighbour doubling, then a 3×3 convolution, as the one transposed convolution that they amount to."""

    _SPREAD = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        spread = tf.constant(self._SPREAD, kernel.dtype)
        wide = tf.einsum("xw,ywio->yxoi", spread, tf.einsum("yh,hwio->ywio", spread, kernel))
        return _doubled(x, wide)


class TransposedConv(keras.layers.Conv2DTranspose):
    """Doubles the size."""

    def __init__(self, width: int, kernel: int, **options: Any) -> None:
        super().__init__(width, kernel, 2, "same", **options)

    def call(self, x: Tensor) -> Tensor:
        return tf.nn.bias_add(_doubled(x, self.kernel), self.bias)


class DepthwiseConv(keras.layers.DepthwiseConv2D):
    def __init__(self, kernel: int) -> None:
        super().__init__(kernel, padding="same")

    def call(self, x: Tensor) -> Tensor:
        """It has no form for volumes, but costs little: one image goes through it twice over."""
        return super().call(tf.concat([x, x], axis=0))[:1] if _alone(x) else super().call(x)


def _doubled(x: Tensor, kernel: Tensor) -> Tensor:
    """A transposed convolution of stride 2. Its gradient is a convolution, and so has the same pitfall."""
    shape = [x.shape[0], 2 * x.shape[1], 2 * x.shape[2], kernel.shape[2]]
    if not _alone(x):
        return tf.nn.conv2d_transpose(x, kernel, shape, 2)
    return tf.squeeze(
        tf.nn.conv3d_transpose(tf.expand_dims(x, 0), tf.expand_dims(kernel, 0), [1, *shape], [1, 2, 2]), 0
    )


def _alone(x: Tensor) -> bool:
    return x.shape[0] == 1 and not _under_xla()


def _under_xla() -> bool:
    """It has kernels of its own."""
    return tf.__internal__.get_enclosing_xla_context() is not None
