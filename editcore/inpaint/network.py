"""A U-Net with attention at its two coarsest sizes, which corrects a smooth fill of the hole."""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.push_pull import push_pull_fill
from editcore.imageops.resize import resize_bilinear
from editcore.inpaint.config import InpaintConfig
from editcore.nn.layers import Block, Conv, PreActivationBlock, TransformerBlock, in_sequence, leaky_relu


class UpStage(Block):
    """Double the size, add the encoder's map, and refine."""

    def __init__(self, width: int, blocks: list[keras.Layer]) -> None:
        super().__init__()
        self.narrow, self.skip, self.blocks = Conv(width, 1), Conv(width, 1), blocks

    def call(self, x: Tensor, skip: Tensor) -> Tensor:
        return in_sequence(self.blocks, resize_bilinear(self.narrow(x), skip.shape[1]) + self.skip(skip))


class InpaintNetwork(Block):
    """Fills images [batch, size, size, 3] in [-1, 1]. What lies in a hole is never read.

    Holes are 0 or 1 and the noise is normal, both [batch, size, size, 1].
    """

    def __init__(self, config: InpaintConfig) -> None:
        super().__init__(autocast=False)
        width, self.size = config.width, config.size
        self.encoder: list[list[keras.Layer]] = [
            [Conv(width // 2, 4, 2)],
            [Conv(width, 4, 2), PreActivationBlock(width)],
            [Conv(2 * width, 4, 2), PreActivationBlock(2 * width)],
            [Conv(4 * width, 3, 2), *(TransformerBlock(4 * width, heads=4) for _ in range(config.blocks))],
        ]
        self.decoder = [
            UpStage(
                2 * width,
                [TransformerBlock(2 * width, heads=2), PreActivationBlock(2 * width), PreActivationBlock(2 * width)],
            ),
            UpStage(width, [PreActivationBlock(width), PreActivationBlock(width)]),
            UpStage(width // 2, [PreActivationBlock(width // 2)]),
        ]
        self.paint = Conv(12, kernel_initializer="zeros")
        self(*(tf.zeros([1, 32, 32, channels]) for channels in (3, 1, 1)))

    def call(self, image: Tensor, hole: Tensor, noise: Tensor) -> Tensor:
        smooth = push_pull_fill(image, hole)
        x, skips = tf.concat([2 * smooth, 2 * hole - 1, 0.5 * hole * noise], axis=-1), []
        for stage in self.encoder:
            skips.append(in_sequence(stage, x))
            x = leaky_relu(skips[-1])
        x = skips.pop()
        for stage in self.decoder:
            x = stage(x, skips.pop())
        return smooth + hole * tf.cast(tf.nn.depth_to_space(self.paint(leaky_relu(x)), 2), tf.float32)
