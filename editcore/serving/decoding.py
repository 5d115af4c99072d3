"""Image files to pixels inside a graph, for servers."""

import struct

import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import MAX_PIXELS

_ORIENTATION_ENTRIES = struct.pack(">HHIB", 0x0112, 3, 1, 0), struct.pack("<HHI", 0x0112, 3, 1)
"""How EXIF's entry for the orientation starts, in each byte order. The next byte is its value."""


def decode_photo(file: Tensor) -> Tensor:
    """A JPEG, PNG or WebP file's upright pixels, uint8 [height, width, 3]. A JPEG or PNG over the limit is refused."""
    is_jpeg, is_png = (tf.strings.substr(file, 0, 2) == magic for magic in (b"\xff\xd8", b"\x89P"))
    sides = tf.case(
        [
            (is_jpeg, lambda: tf.image.extract_jpeg_shape(file)[:2]),
            (is_png, lambda: tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, little_endian=False)),
        ],
        lambda: tf.ones([2], tf.int32),
    )
    fits = tf.Assert(tf.reduce_prod(tf.cast(sides, tf.int64)) <= MAX_PIXELS, [f"Over {MAX_PIXELS} pixels:", sides])
    with tf.control_dependencies([fits]):
        pixels = tf.cond(
            is_jpeg,
            lambda: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_image(file, expand_animations=False),
        )
    channels = tf.cond(tf.shape(pixels)[2] < 3, lambda: tf.zeros([3], tf.int32), lambda: tf.range(3))
    return tf.ensure_shape(_upright(tf.gather(pixels, channels, axis=2), _orientation(file)), [None, None, 3])


def _orientation(file: Tensor) -> Tensor:
    """From 1 to 8: what follows the first such entry in the file."""
    tails = []
    for entry in _ORIENTATION_ENTRIES:
        parts = tf.strings.split([file], entry, maxsplit=1).values
        tails.append(tf.strings.reduce_join(parts[1:]))
    tail = tf.where(tf.strings.length(tails[0]) > tf.strings.length(tails[1]), *tails)
    value = tf.cast(tf.io.decode_raw(tail, tf.uint8, fixed_length=1)[0], tf.int32)
    return tf.where(value <= 8, tf.maximum(value, 1), 1)


def _upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    turned = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
    return tf.reverse(turned, tf.where(flips > 0)[:, 0])
