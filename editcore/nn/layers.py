"""Layers that several networks use. Maps are [batch, height, width, channels], and all of it compiles under XLA."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.kernels import conv2d, conv2d_transpose


def fan_in_initializer() -> keras.Initializer:
    """Kernels of variance 1 / (3 × fan-in). Before a norm, a small kernel turns faster under the same steps."""
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


def normal_initializer() -> keras.Initializer:
    """N(0, 0.02), as in both papers."""
    return keras.initializers.RandomNormal(0, 0.02)


def leaky_relu(x: Tensor, slope: float = 0.2) -> Tensor:
    return tf.nn.leaky_relu(x, slope)


def in_sequence(layers: Iterable[keras.Layer], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


def gelu(x: Tensor) -> Tensor:
    """In float32, where a CPU has a vectorised error function. `tf.nn.gelu` takes six times as long in bfloat16."""
    if x.dtype == tf.float32:  # the form that LiteRT knows
        return tf.nn.gelu(x)
    wide = tf.cast(x, tf.float32)
    return x * tf.cast(0.5 + 0.5 * tf.math.erf(wide * 0.5**0.5), x.dtype)


def layer_norm(x: Tensor, epsilon: float = 1e-6) -> Tensor:
    """Zero mean and unit variance along the last axis, computed in float32, with no learned scale."""
    centred = tf.cast(x, tf.float32)
    centred -= tf.reduce_mean(centred, -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon), x.dtype)


def self_attention(packed: Tensor, heads: int) -> Tensor:
    """From queries, keys and values [batch, tokens, 3 × width] to [batch, tokens, width]."""
    batch, width = packed.shape[0], packed.shape[2] // 3
    query, key, value = tf.unstack(
        tf.transpose(tf.reshape(packed, [batch, -1, 3, heads, width // heads]), [2, 0, 3, 1, 4])
    )
    weights = tf.nn.softmax(tf.matmul(query * (width // heads) ** -0.5, key, transpose_b=True))
    return tf.reshape(tf.transpose(tf.matmul(weights, value), [0, 2, 1, 3]), [batch, -1, width])


class Block(keras.Layer):
    """A layer whose parts are built by its first call. Keras would first trace it once for each level of nesting."""

    def __init__(self, **options: bool) -> None:
        super().__init__(**options)
        self.built = True


class Conv(keras.layers.Conv2D):
    """Padded to keep the size: with zeros, or by a `mirror`."""

    def __init__(self, width: int, kernel: int = 3, stride: int = 1, *, mirror: bool = False, **options: Any) -> None:
        super().__init__(width, kernel, stride, "same", **options)
        self._edge = "MIRROR" if mirror else "SAME"

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        return conv2d(x, kernel, self.strides[0], self.dilation_rate[0], self._edge)


class UpConv(Conv):
    """Nearest-neighbour upsampling by 2, then a 3×3 convolution, as the one transposed convolution that they make."""

    _SPREAD = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)

    def convolution_op(self, x: Tensor, kernel: Tensor) -> Tensor:
        spread = tf.constant(self._SPREAD, kernel.dtype)
        return conv2d_transpose(x, tf.einsum("xw,ywio->yxoi", spread, tf.einsum("yh,hwio->ywio", spread, kernel)))


class TransposedConv(keras.layers.Conv2DTranspose):
    """Doubles the size."""

    def __init__(self, width: int, kernel: int, **options: Any) -> None:
        super().__init__(width, kernel, 2, "same", **options)

    def call(self, x: Tensor) -> Tensor:
        return tf.nn.bias_add(conv2d_transpose(x, self.kernel), self.bias)


class InstanceNorm(Block):
    """Each map to zero mean and unit variance; then, if `affine`, a learned scale and shift."""

    def __init__(self, width: int, *, affine: bool = True) -> None:
        super().__init__(autocast=False)
        self.scale = self.add_weight((width,), "ones", autocast=False) if affine else np.ones(width, np.float32)
        self.shift = self.add_weight((width,), "zeros", autocast=False) if affine else np.zeros(width, np.float32)

    def call(self, x: Tensor) -> Tensor:
        return _instance_norm(x, tf.convert_to_tensor(self.scale), tf.convert_to_tensor(self.shift))


@tf.custom_gradient
def _instance_norm(x: Tensor, scale: Tensor, shift: Tensor) -> tuple[Tensor, Callable[..., tuple[Tensor, ...]]]:
    """The gradient is written out, which halves the passes over the maps. Only the statistics are in float32."""

    def mean(maps: Tensor) -> Tensor:
        return tf.reduce_mean(tf.cast(maps, tf.float32), axis=[1, 2], keepdims=True)

    def narrow(statistic: Tensor) -> Tensor:
        return tf.cast(statistic, x.dtype)

    centred = x - narrow(mean(x))
    inverse = tf.math.rsqrt(mean(tf.square(centred)) + 1e-5)

    def gradient(upstream: Tensor) -> tuple[Tensor, ...]:
        level, slope = mean(upstream), mean(upstream * centred) * inverse
        on_x = (upstream - narrow(level) - centred * narrow(slope * inverse)) * narrow(inverse * scale)
        cells = x.shape[1] * x.shape[2]
        return on_x, cells * tf.reduce_sum(slope, [0, 1, 2]), cells * tf.reduce_sum(level, [0, 1, 2])

    return centred * narrow(inverse * scale) + narrow(shift), gradient


class ConvBlock(Block):
    """A convolution, then instance norm if `norm`, then a leaky ReLU unless `slope` is None."""

    def __init__(
        self, conv: keras.Layer, *, norm: bool = True, affine: bool = True, slope: float | None = None
    ) -> None:
        super().__init__()
        self.conv, self._slope = conv, slope
        self.norm = InstanceNorm(conv.filters, affine=affine) if norm else None

    def call(self, x: Tensor) -> Tensor:
        x = self.conv(x) if self.norm is None else self.norm(self.conv(x))
        return x if self._slope is None else leaky_relu(x, self._slope)


class ResidualBlock(Block):
    def __init__(self, first: ConvBlock, second: ConvBlock) -> None:
        super().__init__()
        self.first, self.second = first, second

    def call(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x))


class PreActivationBlock(Block):
    """A residual block of two convolutions with no norm, which starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width), Conv(width, kernel_initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        return x + self.second(leaky_relu(self.first(leaky_relu(x))))


class TransformerBlock(Block):
    """Self-attention over a whole map, then an MLP. A depthwise convolution before them encodes position."""

    def __init__(self, width: int, heads: int, expansion: int = 3) -> None:
        super().__init__()
        self._heads = heads
        self.local = keras.layers.DepthwiseConv2D(5, padding="same")
        self.pack, self.merge = Conv(3 * width, 1), Conv(width, 1, kernel_initializer="zeros")
        self.widen, self.narrow = Conv(expansion * width, 1), Conv(width, 1, kernel_initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = x.shape
        x += self.local(layer_norm(x))
        packed = tf.reshape(self.pack(layer_norm(x)), [-1, height * width, 3 * channels])
        x += self.merge(tf.reshape(self_attention(packed, self._heads), [-1, height, width, channels]))
        return x + self.narrow(gelu(self.widen(layer_norm(x))))


class FeatureHead(Block):
    """A discriminator on a map of frozen features, which learns from few photos. Gives [batch, rows, columns, 1]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.mix, self.score = (
            Conv(filters, kernel, kernel_initializer=fan_in_initializer())
            for filters, kernel in ((width, 1), (width, 3), (1, 3))
        )

    def call(self, features: Tensor) -> Tensor:
        return tf.cast(self.score(leaky_relu(self.mix(leaky_relu(self.project(features))))), tf.float32)
