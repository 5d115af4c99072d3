"""Image files to pixels inside a graph, for servers."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import MAX_PIXELS
from data_prep.photo import BACKDROP
from editcore.serving.headers import Header, format_of, jpeg_header, png_header, webp_header

_FORMATS: tuple[tuple[Callable[[Tensor], Header], Callable[[Tensor], Tensor]], ...] = (
    (jpeg_header, partial(tf.io.decode_jpeg, channels=3, dct_method="INTEGER_ACCURATE")),
    (png_header, lambda file: _flattened(tf.io.decode_png(file, channels=4))),
    (webp_header, lambda file: _flattened(tf.io.decode_image(file, expand_animations=False))),
)


def decode_photo(file: Tensor) -> tuple[Tensor, Tensor]:
    """A file's upright pixels, uint8 [height, width, 3], flattened if it has transparency; and an error, if any."""

    def read(file: Tensor) -> tuple[Tensor, Tensor]:
        other = partial(_refusal, "It is not a JPEG, PNG or WebP file: save it as one.")
        return tf.switch_case(format_of(file), [*(partial(_decoded, file, *readers) for readers in _FORMATS), other])

    # A dataset that skips errors is a graph's only way to catch one.
    results = tf.data.Dataset.from_tensors(file).map(tf.autograph.experimental.do_not_convert(read)).ignore_errors()
    damaged = tf.data.Dataset.from_tensors(_refusal("It is damaged or cut short: send it again."))
    pixels, error = results.concatenate(damaged).take(1).get_single_element()
    return tf.ensure_shape(pixels, [None, None, 3]), error


def _decoded(
    file: Tensor, read_header: Callable[[Tensor], Header], decode: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Nothing is decoded before its header has passed."""
    header = read_header(file)
    refusals = [
        (header.animated, partial(_refusal, "It is an animation: send one picture.")),
        (header.pixels > MAX_PIXELS, partial(_refusal, f"It has over {MAX_PIXELS:,} pixels: scale it down.")),
    ]
    return tf.case(refusals, lambda: (_upright(decode(file), header.orientation), tf.constant("")))


def _refusal(error: str) -> tuple[Tensor, Tensor]:
    return tf.zeros([1, 1, 3], tf.uint8), tf.constant(error)


def _flattened(layers: Tensor) -> Tensor:
    """RGB, from RGB or RGBA."""
    colours, alpha = layers[..., :3], layers[..., 3:]

    def blend() -> Tensor:
        cover = tf.cast(alpha, tf.uint16)
        return tf.cast((cover * tf.cast(colours, tf.uint16) + (255 - cover) * BACKDROP + 127) // 255, tf.uint8)

    return tf.cond(tf.reduce_any(alpha < 255), blend, lambda: colours)


def _upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    turned = tf.cond(orientation > 4, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels)
    flips = tf.gather([[0, 0], [0, 1], [1, 1], [1, 0]], (orientation - 1) % 4)
    return tf.reverse(turned, tf.where(flips > 0)[:, 0])
