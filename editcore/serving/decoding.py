"""Image files to pixels inside a graph, for servers."""

import struct

import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import MAX_PIXELS
from data_prep.photo import BACKDROP

_ORIENTATION_ENTRIES = struct.pack(">HHIB", 0x0112, 3, 1, 0), struct.pack("<HHI", 0x0112, 3, 1)
"""How EXIF's entry for the orientation starts, in each byte order. The next byte is its value."""
_XMP_ORIENTATIONS = b'tiff:Orientation="', b"tiff:Orientation>"


def decode_photo(file: Tensor) -> Tensor:
    """A JPEG, PNG or WebP file's upright pixels, uint8 [height, width, 3], flattened if it has transparency.

    An animation is refused, and so is a JPEG or PNG over the limit.
    """
    is_jpeg, is_png = (tf.strings.substr(file, 0, 2) == magic for magic in (b"\xff\xd8", b"\x89P"))
    sides = tf.case(
        [
            (is_jpeg, lambda: tf.image.extract_jpeg_shape(file)[:2]),
            (is_png, lambda: tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, little_endian=False)),
        ],
        lambda: tf.ones([2], tf.int32),
    )
    fits = tf.Assert(tf.reduce_prod(tf.cast(sides, tf.int64)) <= MAX_PIXELS, [f"Over {MAX_PIXELS} pixels:", sides])
    still = tf.Assert(~_is_animated(file, is_png), ["An animation or a GIF: send one picture as JPEG, PNG or WebP."])
    with tf.control_dependencies([fits, still]):
        pixels = tf.case(
            [
                (is_jpeg, lambda: tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")),
                (is_png, lambda: _flattened(tf.io.decode_png(file, 4))),
            ],
            lambda: _flattened(tf.io.decode_image(file, expand_animations=False)),
        )
    return tf.ensure_shape(_upright(pixels, _orientation(file)), [None, None, 3])


def _is_animated(file: Tensor, is_png: Tensor) -> Tensor:
    """A GIF counts as one, as its decoder drops transparency too."""
    head = tf.io.decode_raw(file, tf.uint8, fixed_length=21)
    is_webp = (tf.strings.substr(file, 0, 16) == tf.strings.substr(file, 0, 12) + b"VP8X") & (head[20] // 2 % 2 > 0)
    before_pixels = tf.strings.split([file], b"IDAT", maxsplit=1).values[0]
    is_apng = is_png & (tf.strings.length(_after(before_pixels, b"\0\0\0\x08acTL")) > 0)
    return is_webp | is_apng | (tf.strings.substr(file, 0, 3) == b"GIF")


def _flattened(layers: Tensor) -> Tensor:
    """RGB, from grey, RGB or RGBA."""
    colours = tf.gather(layers, tf.minimum(tf.range(3), tf.shape(layers)[2] - 1), axis=2)
    alpha = layers[..., 3:]

    def blend() -> Tensor:
        cover = tf.cast(alpha, tf.float32) / 255
        return tf.cast(tf.round(BACKDROP * (1 - cover) + cover * tf.cast(colours, tf.float32)), tf.uint8)

    return tf.cond(tf.reduce_any(alpha < 255), blend, lambda: colours)


def _orientation(file: Tensor) -> Tensor:
    """From 1 to 8: EXIF's, or else XMP's."""
    exif, xmp = _first_value(file, _ORIENTATION_ENTRIES), _first_value(file, _XMP_ORIENTATIONS) - ord("0")
    value = tf.where(exif > 0, exif, xmp)
    return tf.where(value <= 8, tf.maximum(value, 1), 1)


def _first_value(file: Tensor, starts: tuple[bytes, bytes]) -> Tensor:
    """The byte behind whichever of `starts` comes first, or 0."""
    tails = [_after(file, start) for start in starts]
    tail = tf.where(tf.strings.length(tails[0]) > tf.strings.length(tails[1]), *tails)
    return tf.cast(tf.io.decode_raw(tail, tf.uint8, fixed_length=1)[0], tf.int32)


def _after(file: Tensor, start: bytes) -> Tensor:
    return tf.strings.reduce_join(tf.strings.split([file], start, maxsplit=1).values[1:])


def _upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    turned = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
    return tf.reverse(turned, tf.where(flips > 0)[:, 0])
