"""Deep GrabCut's networks. Their input is always a box with the same margin, stretched to a square."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bilinear
from editcore.nn.backbones import Dino, TunedVgg
from editcore.nn.layers import Block, Conv, PreActivationBlock, TransformerBlock, in_sequence, leaky_relu
from editcore.segment.grabcut.config import GrabCutConfig


def box_geometry(grid: int, margin: float) -> np.ndarray:
    """[1, grid, grid, 3]: x and y, with the box's edges at ±1, and the signed distance to them, negative inside."""
    y, x = ((np.mgrid[:grid, :grid] + 0.5) / grid * 2 - 1) * (1 + 2 * margin)
    return np.stack([x, y, np.maximum(np.abs(x), np.abs(y)) - 1], axis=-1).astype(np.float32)[None]


def box_affinity(features: Tensor, distance: np.ndarray) -> Tensor:
    """[batch, grid, grid, 4]: each patch's similarity to the box's core and to its surroundings, whatever the class."""
    grid = features.shape[1]
    patches = tf.reshape(tf.cast(features, tf.float32), [-1, grid**2, Dino.WIDTH])
    patches = tf.math.l2_normalize(patches - tf.reduce_mean(patches, axis=1, keepdims=True), axis=-1)
    similarity = tf.matmul(patches, patches, transpose_b=True)
    regions = np.stack([np.maximum(-distance, 0), np.clip(distance * grid, 0, 1)], axis=-1).reshape(grid**2, 2)
    to_means = tf.einsum("bpq,qr->bpr", similarity, regions / np.maximum(regions.sum(axis=0), 1e-6))
    to_neighbours = tf.einsum("bpq,qr->bpr", tf.nn.softmax(similarity / 0.2), regions)
    return tf.reshape(4 * tf.concat([to_means, to_neighbours], axis=-1), [-1, grid, grid, 4])


class GrabCutHead(Block):
    """From crops [batch, size, size, 3] and DINO's maps of them to float32 logits [batch, size / 2, size / 2, 1]."""

    def __init__(self, config: GrabCutConfig) -> None:
        super().__init__()
        width, self._margin = config.width, config.margin
        self.project, self.hints = Conv(width, 1), Conv(width)
        self.blocks: list[keras.Layer] = [
            PreActivationBlock(width),
            TransformerBlock(width, 4, 2),
            TransformerBlock(width, 4, 2),
            PreActivationBlock(width),
        ]
        self.stem = [Conv(width // 8, 4, 2), Conv(width // 4, 4, 2)]
        self.narrow = [Conv(width // 2, 1), Conv(width // 8, 1)]
        self.join = [Conv(width // 2), Conv(width // 8)]
        self.refine = [PreActivationBlock(width // 2), PreActivationBlock(width // 8)]
        self.logits = Conv(1)
        self(tf.zeros([1, 56, 56, 3]), [tf.zeros([1, 4, 4, Dino.WIDTH]) for _ in config.blocks])

    def call(self, crop: Tensor, features: list[Tensor], keep: Tensor | None = None) -> Tensor:
        """`keep` multiplies the features' channels, for dropout."""
        geometry = box_geometry(features[0].shape[1], self._margin)
        cues = [box_affinity(maps, geometry[..., 2]) for maps in features]
        joined = tf.concat(features, axis=-1)
        x = self.project(0.5 * (joined if keep is None else joined * keep))
        x += self.hints(tf.concat([*cues, geometry + tf.zeros_like(cues[0][..., :1])], axis=-1))
        x = in_sequence(self.blocks, x)
        half = leaky_relu(self.stem[0](2 * crop))
        pixels = [leaky_relu(self.stem[1](half)), half]
        for narrow, join, refine, detail in zip(self.narrow, self.join, self.refine, pixels, strict=True):
            x = refine(join(tf.concat([resize_bilinear(narrow(x), detail.shape[1]), detail], axis=-1)))
        return tf.cast(self.logits(leaky_relu(x)), tf.float32)


class EncoderDecoder(Block):
    """The published network: VGG-16 on the image and the distance to the box, and a decoder that unpools."""

    REPOSITORY = TunedVgg.REPOSITORY

    def __init__(self, config: GrabCutConfig) -> None:
        super().__init__()
        self._margin, self.encoder = config.margin, TunedVgg(extra_channels=1)
        self.code, self.logits = Conv(512, 1, kernel_initializer="he_normal"), Conv(2, 5, kernel_initializer="zeros")
        # Unpooling leaves three values in four at zero, so these start with four times He's variance.
        self.decoder = [
            Conv(width, 5, kernel_initializer=keras.initializers.VarianceScaling(8))
            for width in (512, 256, 128, 64, 64)
        ]
        self(tf.zeros([2, 32, 32, 3]), [])

    def call(self, crop: Tensor, features: list[Tensor], keep: Tensor | None = None) -> Tensor:
        """The difference of its two classes' logits, [batch, size, size, 1]. It has no use for `features` or `keep`."""
        distance = tf.constant(box_distance(crop.shape[1], self._margin) / 127.5 - 1, crop.dtype)
        *stages, x = self.encoder(tf.concat([crop, distance + tf.zeros_like(crop[..., :1])], axis=-1))
        x = tf.nn.relu(self.code(x))
        for conv, before in zip(self.decoder, reversed(stages), strict=True):
            x = tf.nn.relu(conv(unpooled(x, before)))
        logits = tf.cast(self.logits(x), tf.float32)
        return logits[..., 1:] - logits[..., :1]


def box_distance(size: int, margin: float) -> np.ndarray:
    """[1, size, size, 1]: 128 plus the Euclidean distance to the box's edge, negative inside, clipped to 0 to 255."""
    past = (np.abs(box_geometry(size, margin)[..., :2]) - 1) * size / (2 + 4 * margin)
    distance = np.linalg.norm(np.maximum(past, 0), axis=-1) + np.minimum(past.max(axis=-1), 0)
    return np.clip(128 + distance, 0, 255)[..., None]


def unpooled(x: Tensor, before: Tensor) -> Tensor:
    """`x` at twice its size: each value goes where max pooling found its maximum in `before`, with zeros elsewhere."""
    batch, rows, columns, width = x.shape
    cells = tf.reshape(tf.nn.space_to_depth(before, 2), [batch, rows, columns, 4, width])
    switches = tf.one_hot(tf.argmax(cells, axis=3), 4, axis=3, dtype=x.dtype)
    return tf.nn.depth_to_space(tf.reshape(switches * x[:, :, :, None], [batch, rows, columns, 4 * width]), 2)


def make_head(config: GrabCutConfig) -> keras.Layer:
    return GrabCutHead(config) if config.network == "dino" else EncoderDecoder(config)


def make_backbone(config: GrabCutConfig, *, shared: bool = False) -> Callable[[Tensor], list[Tensor]]:
    return Dino(config.blocks, shared=shared) if config.network == "dino" else lambda crop: []
