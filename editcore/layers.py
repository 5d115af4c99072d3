"""Small layers and image operations that several networks use. All of them compile under XLA."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.convolution import Conv, DepthwiseConv


def small_start() -> keras.Initializer:
    """Kernels of variance 1 / (3 × fan-in). Before a norm, a small kernel turns faster under the same steps."""
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


def normal_start() -> keras.Initializer:
    """Both papers' kernels."""
    return keras.initializers.RandomNormal(0, 0.02)


def leaky(x: Tensor) -> Tensor:
    return tf.nn.leaky_relu(x, 0.2)


def gelu(x: Tensor) -> Tensor:
    """In float32, where a CPU has a vectorised error function. `tf.nn.gelu` takes six times as long in bfloat16."""
    wide = tf.cast(x, tf.float32)
    return x * tf.cast(0.5 + 0.5 * tf.math.erf(wide * 0.5**0.5), x.dtype)


def signed(pixels: Tensor) -> Tensor:
    """0 to 255 as float32 in [-1, 1]."""
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def unsigned(image: Tensor) -> Tensor:
    """[-1, 1] as float32 in 0 to 255."""
    return tf.cast(image, tf.float32) * 127.5 + 127.5


def to_pixels(image: Tensor) -> Tensor:
    """[-1, 1] as uint8."""
    return tf.cast(tf.round(tf.clip_by_value(unsigned(image), 0, 255)), tf.uint8)


def rescaled(x: Tensor, size: int) -> Tensor:
    """Square maps at another size, by anti-aliased linear interpolation: two matrix products, in `x`'s own dtype."""
    old = x.shape[1]
    if old == size:
        return x
    centres = (np.arange(size) + 0.5) * old / size - 0.5
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(old)) / max(old / size, 1), 0)
    matrix = tf.constant(weights / weights.sum(axis=1, keepdims=True), x.dtype)
    return resampled(x, matrix, matrix)


def resampled(x: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Maps under a matrix [new, old] for each axis. Matrices [batch, 1, new, old] give each image its own."""
    _, height, width, channels = x.shape
    if channels < 16:  # too few to be a side of a matrix product
        planes = tf.matmul(tf.matmul(down, tf.transpose(x, [0, 3, 1, 2])), across, transpose_b=True)
        return tf.transpose(planes, [0, 2, 3, 1])
    rows = tf.matmul(down, tf.reshape(x, [-1, 1, height, width * channels]))
    return tf.matmul(across, tf.reshape(rows, [-1, down.shape[-2], width, channels]))


def standardised(x: Tensor, epsilon: float = 1e-6) -> Tensor:
    """Zero mean and unit variance along the last axis, computed in float32."""
    centred = tf.cast(x, tf.float32)
    centred -= tf.reduce_mean(centred, -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon), x.dtype)


def attend(packed: Tensor, heads: int) -> Tensor:
    """Self-attention on [batch, tokens, 3 × width] queries, keys and values."""
    tokens, width = packed.shape[1], packed.shape[2] // 3
    query, key, value = tf.unstack(
        tf.transpose(tf.reshape(packed, [-1, tokens, 3, heads, width // heads]), [2, 0, 3, 1, 4])
    )
    weights = tf.nn.softmax(tf.matmul(query * (width // heads) ** -0.5, key, transpose_b=True))
    return tf.reshape(tf.transpose(tf.matmul(weights, value), [0, 2, 1, 3]), [-1, tokens, width])


class Block(keras.Layer):
    """A layer whose parts are built by its first call. Keras would first trace it once for each level of nesting."""

    def __init__(self, **options: bool) -> None:
        super().__init__(**options)
        self.built = True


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


class Residual(Block):
    """Two convolutions with no norm, which start as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width), Conv(width, kernel_initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        return x + self.second(leaky(self.first(leaky(x))))


class GlobalBlock(Block):
    """Attention over a whole map, then an MLP. A depthwise convolution before them tells positions apart."""

    def __init__(self, width: int, heads: int, expansion: int = 3) -> None:
        super().__init__()
        self._heads = heads
        self.local = DepthwiseConv(5)
        self.pack, self.merge = Conv(3 * width, 1), Conv(width, 1, kernel_initializer="zeros")
        self.widen, self.narrow = Conv(expansion * width, 1), Conv(width, 1, kernel_initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        _, height, width, channels = x.shape
        x += self.local(standardised(x))
        packed = tf.reshape(self.pack(standardised(x)), [-1, height * width, 3 * channels])
        x += self.merge(tf.reshape(attend(packed, self._heads), [-1, height, width, channels]))
        return x + self.narrow(gelu(self.widen(standardised(x))))
