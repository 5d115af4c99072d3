"""Pretrained networks, all frozen but one. They take RGB images [batch, height, width, 3] in [-1, 1]."""

import threading
from collections.abc import Sequence
from functools import cache, partial

import cv2
import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editbase.cache import method_key
from editcore.nn.graph_cache import named_numpy_function
from editcore.nn.kernels import conv2d, kernels
from editcore.nn.layers import Block, Conv, gelu, layer_norm, self_attention
from editcore.nn.lite import LiteFunction
from editcore.nn.pretrained import fold_batch_norm, pretrained_weights

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_VGG_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


def _imagenet_scaled(images: Tensor) -> Tensor:
    scaled = (tf.cast(images, tf.float32) + (1 - 2 * _IMAGENET_MEAN)) / (2 * _IMAGENET_DEVIATION)
    return tf.cast(scaled, images.dtype)


def _padded(x: Tensor, rim: int) -> Tensor:
    """As PyTorch pads before a stride: alike on all sides."""
    return tf.pad(x, [[0, 0], [rim, rim], [rim, rim], [0, 0]])


class FrozenLinear(Block):
    """A linear layer with given weights: dense for a matrix, a convolution for a kernel in PyTorch's layout."""

    def __init__(self, kernel: np.ndarray, bias: np.ndarray, stride: int = 1) -> None:
        super().__init__(trainable=False)
        self._stride = stride
        kernel = kernel.T if kernel.ndim == 2 else kernel.transpose(2, 3, 1, 0)
        self.kernel, self.bias = (keras.Variable(array, trainable=False) for array in (kernel, bias))

    def call(self, x: Tensor) -> Tensor:
        if len(self.kernel.shape) == 2:
            return tf.nn.bias_add(tf.matmul(x, self.kernel), self.bias)
        if self._stride == 1:
            return tf.nn.bias_add(conv2d(x, self.kernel), self.bias)
        padded = _padded(x, self.kernel.shape[0] // 2)
        return tf.nn.bias_add(conv2d(padded, self.kernel, self._stride, padding="VALID"), self.bias)


class DinoBlock(Block):
    """The norms' scales and shifts, and the layer scales, are folded into the linear layers beside them."""

    def __init__(self, weights: dict[str, np.ndarray], prefix: str) -> None:
        super().__init__(trainable=False, autocast=False)

        def linear(*names: str) -> list[np.ndarray]:
            return [np.concatenate([weights[f"{prefix}.{n}.{part}"] for n in names]) for part in ("weight", "bias")]

        def after_norm(norm: str, *names: str) -> FrozenLinear:
            (kernel, bias), (scale, shift) = linear(*names), linear(norm)
            return FrozenLinear(kernel * scale, bias + kernel @ shift)

        def before_scale(name: str, layer_scale: str) -> FrozenLinear:
            (kernel, bias), scale = linear(name), weights[f"{prefix}.{layer_scale}.lambda1"]
            return FrozenLinear(kernel * scale[:, None], bias * scale)

        self.pack = after_norm("norm1", *(f"attention.attention.{part}" for part in ("query", "key", "value")))
        self.merge = before_scale("attention.output.dense", "layer_scale1")
        self.widen = after_norm("norm2", "mlp.fc1")
        self.narrow = before_scale("mlp.fc2", "layer_scale2")

    def call(self, x: Tensor) -> Tensor:
        """`x` is float32 [batch, tokens, width]."""
        layers = (self.pack, self.merge, self.widen, self.narrow)
        weights = [tf.cast(part.value, self.compute_dtype) for layer in layers for part in (layer.kernel, layer.bias)]
        if kernels() == "plain":  # XLA takes the inputs of a nested function's gradient for constants
            return _transform(x, weights)
        compiled = kernels() == "tuned" and self.compute_dtype == "float32"
        return (_compiled_transform if compiled else _traced_transform)(x, weights)


def _transform(x: Tensor, weights: Sequence[Tensor]) -> Tensor:
    def linear(rows: Tensor, number: int) -> Tensor:
        kernel, bias = map(tf.stop_gradient, weights[2 * number : 2 * number + 2])
        return tf.nn.bias_add(tf.matmul(tf.cast(rows, kernel.dtype), kernel), bias)

    batch, x = x.shape[0], tf.reshape(x, [-1, Dino.WIDTH])  # so that each linear layer is one matrix product
    attended = self_attention(tf.reshape(linear(layer_norm(x), 0), [batch, -1, 3 * Dino.WIDTH]), heads=6)
    x += tf.cast(linear(tf.reshape(attended, [-1, Dino.WIDTH]), 1), x.dtype)
    x += tf.cast(linear(gelu(linear(layer_norm(x), 2)), 3), x.dtype)
    return tf.reshape(x, [batch, -1, Dino.WIDTH])


# All blocks share one trace. With AVX-512, XLA is a quarter quicker at this than oneDNN, but only in float32.
_traced_transform = tf.function(_transform, autograph=False)
_compiled_transform = tf.function(_transform, jit_compile=True, autograph=False)
_SHARED_BLOCKS: dict[int, DinoBlock] = {}
_CONVERTING = threading.Lock()


def _outputs_of(blocks: Sequence[DinoBlock], x: Tensor) -> list[Tensor]:
    return [x := block(x) for block in blocks]


@cache
def _int8_blocks(depth: int) -> LiteFunction:
    outputs = partial(_outputs_of, [_SHARED_BLOCKS[number] for number in range(depth)])
    return LiteFunction(outputs, [1, None, Dino.WIDTH], method_key(__name__, depth))


@named_numpy_function
def _in_int8(batch: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    """The tokens after the shared blocks at these `places`."""
    with _CONVERTING:
        lite = _int8_blocks(int(places.max()) + 1)
    each = [lite(one[None]) for one in batch]
    return [np.concatenate([outputs[place] for outputs in each]) for place in places]


class Dino(Block):
    """DINOv2-small (Oquab et al., 2023), as deep as the last of `blocks`, for square images of any multiple of 14 px.

    Gives the patch tokens after each of `blocks`, counted from 1, as [batch, side, side, 384] under its final norm.
    All that are `shared` hold the same variables. That is for editing, where there is one device and one precision.
    Under the `tuned` kernels, their blocks run with int8 weights through LiteRT, and have no gradient.
    """

    REPOSITORY, PATCH, WIDTH = "facebook/dinov2-small", 14, 384

    def __init__(self, blocks: Sequence[int], *, shared: bool = False) -> None:
        super().__init__(trainable=False)
        weights = pretrained_weights(self.REPOSITORY)
        self._taps, self._shared = tuple(blocks), shared
        positions = weights["embeddings.position_embeddings"][0]
        self._class_token = weights["embeddings.cls_token"] + positions[0]
        self._positions = positions[1:].reshape(37, 37, self.WIDTH)
        self._scale, self._shift = weights["layernorm.weight"], weights["layernorm.bias"]
        projection = "embeddings.patch_embeddings.projection"
        kernel = weights[f"{projection}.weight"].transpose(0, 2, 3, 1).reshape(self.WIDTH, -1)
        self.embed = FrozenLinear(kernel, weights[f"{projection}.bias"])
        made = _SHARED_BLOCKS if shared else {}
        self.blocks = [  # threads that build at once all get the block that was stored first
            made.get(number) or made.setdefault(number, DinoBlock(weights, f"encoder.layer.{number}"))
            for number in range(max(blocks))
        ]

    def call(self, images: Tensor) -> list[Tensor]:
        grid = images.shape[1] // self.PATCH
        patches = tf.reshape(tf.nn.space_to_depth(_imagenet_scaled(images), self.PATCH), [-1, 3 * self.PATCH**2])
        x = tf.reshape(tf.cast(self.embed(patches), tf.float32), [-1, grid**2, self.WIDTH]) + self._positions_for(grid)
        maps = []
        for tokens in self._tapped(tf.concat([tf.zeros_like(x[:, :1]) + self._class_token, x], axis=1)):
            patches = layer_norm(tf.slice(tokens, [0, 1, 0], [-1, -1, -1])) * self._scale + self._shift
            maps.append(tf.cast(tf.reshape(patches, [-1, grid, grid, self.WIDTH]), self.compute_dtype))
        return maps

    @property
    def in_int8(self) -> bool:
        return self._shared and kernels() == "tuned"

    def _tapped(self, x: Tensor) -> list[Tensor]:
        """From float32 [batch, tokens, width] to the same after each block that was asked for."""
        places = [number - 1 for number in sorted(self._taps)]
        if not self.in_int8:
            outputs = _outputs_of(self.blocks, x)
            return [outputs[place] for place in places]
        with _CONVERTING:  # now, and not in the middle of a graph
            _int8_blocks(len(self.blocks))
        tapped = _in_int8([x, tf.constant(places)], [tf.float32] * len(places))
        return [tf.ensure_shape(tokens, x.shape) for tokens in tapped]

    def _positions_for(self, grid: int) -> np.ndarray:
        planes = [
            cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC)
            for plane in self._positions.transpose(2, 0, 1)
        ]
        return np.stack(planes, axis=-1).reshape(grid**2, self.WIDTH)


class Vgg(Block):
    """VGG-16 (Simonyan and Zisserman, 2015). Gives the last activation of each of its first `stages` stages.

    `last_layers` cuts the last of them short, and only the first `poolings` poolings are applied.
    """

    REPOSITORY = "timm/vgg16.tv_in1k"

    def __init__(self, stages: int, last_layers: int = 3, poolings: int = 4) -> None:
        super().__init__(trainable=False)
        weights, self._poolings = pretrained_weights(self.REPOSITORY), poolings
        self.stages = [
            [FrozenLinear(weights[f"features.{number}.weight"], weights[f"features.{number}.bias"]) for number in stage]
            for stage in (*_VGG_STAGES[: stages - 1], _VGG_STAGES[stages - 1][:last_layers])
        ]

    def call(self, images: Tensor) -> list[Tensor]:
        x, maps = _imagenet_scaled(images), []
        for number, stage in enumerate(self.stages):
            if 0 < number <= self._poolings:
                x = tf.nn.max_pool2d(x, 2, 2, "VALID")
            for layer in stage:
                x = tf.nn.relu(layer(x))
            maps.append(x)
        return maps


class TunedVgg(Block):
    """VGG-16 to be trained further. Gives each stage's last activation, and then the last of those pooled.

    Channels after the image's three start with no weight.
    """

    REPOSITORY = Vgg.REPOSITORY

    def __init__(self, extra_channels: int = 0) -> None:
        super().__init__()
        weights = pretrained_weights(self.REPOSITORY)

        def conv(number: int) -> Conv:
            kernel = weights[f"features.{number}.weight"].transpose(2, 3, 1, 0)
            kernel = np.pad(kernel, [(0, 0), (0, 0), (0, 0 if number else extra_channels), (0, 0)])
            layer = Conv(kernel.shape[3], kernel_initializer="zeros")
            layer.build((None, None, None, kernel.shape[2]))
            layer.set_weights([kernel, weights[f"features.{number}.bias"]])
            return layer

        self.stages = [[conv(number) for number in stage] for stage in _VGG_STAGES]

    def call(self, images: Tensor) -> list[Tensor]:
        x, maps = tf.concat([_imagenet_scaled(images[..., :3]), images[..., 3:]], axis=-1), []
        for stage in self.stages:
            for layer in stage:
                x = tf.nn.relu(layer(x))
            maps.append(x)
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return [*maps, x]


class ResNet(Block):
    """ResNet-18 (He et al., 2016), with its batch norms folded in. Gives the map after each of its four stages."""

    REPOSITORY, WIDTH = "timm/resnet18.a1_in1k", 512

    def __init__(self) -> None:
        super().__init__(trainable=False)
        weights = pretrained_weights(self.REPOSITORY)

        def normed(conv: str, norm: str, stride: int = 1) -> FrozenLinear:
            return FrozenLinear(*fold_batch_norm(weights, conv, norm, epsilon=1e-5), stride)

        def block(name: str) -> list[FrozenLinear]:
            """Two convolutions; and where they halve the size, one for the shortcut."""
            halves = f"{name}.downsample.0.weight" in weights
            path = [normed(f"{name}.conv1", f"{name}.bn1", 1 + halves), normed(f"{name}.conv2", f"{name}.bn2")]
            return path + ([normed(f"{name}.downsample.0", f"{name}.downsample.1", 2)] if halves else [])

        self.stem = normed("conv1", "bn1", 2)
        self.stages = [[block(f"layer{stage}.{place}") for place in (0, 1)] for stage in (1, 2, 3, 4)]

    def call(self, images: Tensor) -> list[Tensor]:
        x, maps = tf.nn.max_pool2d(_padded(tf.nn.relu(self.stem(_imagenet_scaled(images))), 1), 3, 2, "VALID"), []
        for stage in self.stages:
            for first, second, *shortcut in stage:
                x = tf.nn.relu(second(tf.nn.relu(first(x))) + (shortcut[0](x) if shortcut else x))
            maps.append(x)
        return maps
