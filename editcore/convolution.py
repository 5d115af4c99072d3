"""Convolutions that keep to oneDNN's fast kernels on a CPU.

TensorFlow 2.22 falls back to a reference implementation, some 300 times slower, for a batch of one and for the
kernel's gradient under a dilation. So one image is convolved as a batch of its upper and lower halves, and a dilated
convolution as a batch of plain ones.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor


def convolve(x: Tensor, kernel: Tensor, stride: int = 1, dilation: int = 1, padding: str = "SAME") -> Tensor:
    """`tf.nn.conv2d`, with a stride or a dilation."""
    reach = list(kernel.shape[:2])

    def operation(y: Tensor, edge: str) -> Tensor:
        return tf.nn.conv2d(y, kernel, stride, edge)

    if dilation > 1:
        return tf.nn.with_space_to_batch(x, [dilation] * 2, padding, lambda y, _, edge: operation(y, edge), reach)
    return _in_halves(operation, x, reach, stride, padding)


class Conv(keras.layers.Conv2D):
    def __init__(self, width: int, kernel: int = 3, stride: int = 1, padding: str = "same", **options: Any) -> None:
        super().__init__(width, kernel, stride, padding, **options)

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        return convolve(x, kernel, self.strides[0], self.dilation_rate[0], self.padding.upper())


class UpConv(Conv):
    """Nearest-neighbour doubling, then a 3×3 convolution, as the one transposed convolution that they amount to."""

    _SPREAD = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        spread = tf.constant(self._SPREAD, kernel.dtype)
        wide = tf.einsum("xw,ywio->yxoi", spread, tf.einsum("yh,hwio->ywio", spread, kernel))
        return tf.nn.conv2d_transpose(x, wide, [x.shape[0], 2 * x.shape[1], 2 * x.shape[2], self.filters], 2)


class TransposedConv(keras.layers.Conv2DTranspose):
    """Doubles the size. Its gradient is a convolution, so one image goes through it twice over."""

    def __init__(self, width: int, kernel: int, **options: Any) -> None:
        super().__init__(width, kernel, 2, "same", **options)

    def call(self, x: Tensor) -> Tensor:
        return super().call(tf.concat([x, x], axis=0))[:1] if x.shape[0] == 1 else super().call(x)


class DepthwiseConv(keras.layers.DepthwiseConv2D):
    def __init__(self, kernel: int) -> None:
        super().__init__(kernel, padding="same")

    def call(self, x: Tensor) -> Tensor:
        def operation(y: Tensor, edge: str) -> Tensor:
            return tf.nn.depthwise_conv2d(y, self.kernel, [1, 1, 1, 1], edge)

        return tf.nn.bias_add(_in_halves(operation, x, list(self.kernel_size), 1, "SAME"), self.bias)


def _in_halves(operation: Callable[..., Tensor], x: Tensor, reach: list[int], stride: int, padding: str) -> Tensor:
    if x.shape[0] != 1:
        return operation(x, padding)
    if padding == "SAME":
        extra = [max(span - 1 - (side - 1) % stride, 0) for side, span in zip(x.shape[1:3], reach, strict=True)]
        x = tf.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in extra), (0, 0)])
    rows = (x.shape[1] - reach[0]) // stride + 1
    half = (rows + 1) // 2
    start, span = (rows - half) * stride, (half - 1) * stride + reach[0]
    halves = operation(tf.concat([x[:, :span], x[:, start : start + span]], axis=0), "VALID")
    if rows % 2:
        return tf.concat([halves[:1], halves[1:, 1:]], axis=1)
    return tf.reshape(halves, [1, rows, *halves.shape[2:]])
