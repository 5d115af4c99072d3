"""Value ranges and compositing. Photos are uint8 from 0 to 255, and networks' images float32 in [-1, 1]."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.resize import resize_bicubic


def normalize(pixels: Tensor) -> Tensor:
    """0 to 255 as float32 in [-1, 1]."""
    return tf.cast(pixels, tf.float32) / 127.5 - 1


def network_input(pixels: Tensor, side: int) -> Tensor:
    """A uint8 image of any size, stretched to a batch [1, side, side, 3] in [-1, 1]."""
    return normalize(tf.clip_by_value(resize_bicubic(pixels, [side, side]), 0, 255))[None]


def denormalize(image: Tensor) -> Tensor:
    """[-1, 1] as float32 in 0 to 255."""
    return tf.cast(image, tf.float32) * 127.5 + 127.5


def quantize(levels: Tensor) -> Tensor:
    """Floats as the nearest uint8."""
    return tf.saturate_cast(tf.round(levels), tf.uint8)


def composite(foreground: Tensor, background: Tensor, alpha: Tensor) -> Tensor:
    """In float32: `foreground` where `alpha` is 1, and `background` where it is 0 (Shetty, eq. 1)."""
    background = tf.cast(background, tf.float32)
    return background + alpha * (foreground - background)
