"""What a JPEG, PNG or WebP file says beside its pixels, read inside a graph. `data_prep.metadata` is the reference.

A file is a string scalar. Reading a damaged one may fail.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow import Tensor

from data_prep.metadata import PNG_SIGNATURE

_MAX_CHUNKS = 50_000
_MAX_PACKED = 2**17  # bytes of compressed text, which may unpack to a thousand times as many
_EXIF, _XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
_ORIENTATION = 0x0112


class Header(NamedTuple):
    pixels: Tensor
    animated: Tensor
    orientation: Tensor
    """EXIF's, from 1 to 8."""


def format_of(file: Tensor) -> Tensor:
    """0 for JPEG, 1 for PNG, 2 for WebP, and 3 for anything else."""
    is_webp = _starts(file, b"RIFF") & _starts(_from(file, 8), b"WEBP")
    found = [_starts(file, b"\xff\xd8\xff"), _starts(file, PNG_SIGNATURE), is_webp, True]
    return tf.argmax(tf.stack(found), output_type=tf.int32)


def jpeg_header(file: Tensor) -> Header:
    def segment(head: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        marker, length = _number(head, 1, 1), _number(head, 2, 2)
        stray = (_number(head, 0, 1) != 0xFF) | (marker == 0xFF) | (marker == 0)
        step = tf.where(stray, 1, tf.where(marker == 0xDA, tf.strings.length(file), 2 + length))
        return tf.where((marker == 0xE1) & ~stray, b"APP1", b""), length - 2, step

    segments = _chunks(file, 2, 4, segment)
    exif, xmp = (_first(segments, b"APP1" + start) for start in (_EXIF, _XMP))
    return Header(_product(tf.image.extract_jpeg_shape(file)[:2]), tf.constant(False), _orientation(_bytes(exif), xmp))


def png_header(file: Tensor) -> Header:
    def chunk(head: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        kind, length = tf.strings.substr(head, 4, 4), _number(head, 0, 4)
        return tf.where(kind == b"IDAT", b"", kind), length, 12 + length

    chunks = _chunks(file, len(PNG_SIGNATURE), 8, chunk)
    exif, size = _first(chunks, b"eXIf"), _first(chunks, b"IHDR")
    in_text = _from_hex(_png_text(chunks, b"Raw profile type exif"))  # as ImageMagick and GIMP save it
    orientation = _orientation(
        tf.cond(exif != b"", lambda: _bytes(exif), lambda: in_text), _png_text(chunks, b"XML:com.adobe.xmp")
    )
    return Header(_product([_number(size, 0, 4), _number(size, 4, 4)]), _first(chunks, b"acTL") != b"", orientation)


def webp_header(file: Tensor) -> Header:
    def chunk(head: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        length = _number(head, 4, 4, little=True)
        return tf.strings.substr(head, 0, 4), length, 8 + length + length % 2

    chunks = _chunks(file, 12, 8, chunk)
    canvas, lossy, lossless = (_first(chunks, kind) for kind in (b"VP8X", b"VP8 ", b"VP8L"))
    sizes = [
        [_number(canvas, start, 3, little=True) + 1 for start in (4, 7)],
        [_number(lossy, start, 2, little=True) % 2**14 for start in (6, 8)],
        [_number(lossless, start, 3, little=True) // shift % 2**14 + 1 for start, shift in ((1, 1), (2, 64))],
    ]
    animated = (_number(canvas, 0, 1) // 2 % 2 > 0) | (_first(chunks, b"ANMF") != b"")
    orientation = _orientation(_bytes(_first(chunks, b"EXIF")), _first(chunks, b"XMP "))
    return Header(tf.reduce_max([_product(size) for size in sizes]), animated, orientation)


def _chunks(file: Tensor, start: int, head: int, read: Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """A container's chunks, each as its kind and its content.

    From a chunk's `head` bytes, `read` gives its kind (none to skip it), its content's length, and its whole length.
    """

    def add(place: Tensor, chunks: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
        kind, length, step = read(tf.strings.substr(file, place, head))
        content = tf.strings.substr(file, place + head, tf.where(kind == b"", 0, tf.maximum(length, 0)))
        return place + tf.maximum(step, 1), chunks.write(chunks.size(), kind + content)

    none = tf.TensorArray(tf.string, 0, dynamic_size=True, element_shape=[])
    last = tf.strings.length(file) - head
    _, chunks = tf.while_loop(lambda place, _: place <= last, add, (start, none), maximum_iterations=_MAX_CHUNKS)
    return chunks.stack()


def _png_text(chunks: Tensor, keyword: bytes) -> Tensor:
    def unpacked(packed: Tensor) -> Tensor:
        fits = (packed != b"") & (tf.strings.length(packed) <= _MAX_PACKED)
        return tf.cond(fits, lambda: tf.io.decode_compressed(packed, "ZLIB"), lambda: b"")

    plain, packed, either = (_first(chunks, kind + keyword + b"\0") for kind in (b"tEXt", b"zTXt", b"iTXt"))
    text = _after(_after(_from(either, 2), b"\0"), b"\0")
    return plain + unpacked(_from(packed, 1)) + tf.cond(_number(either, 0, 1) > 0, lambda: unpacked(text), lambda: text)


def _from_hex(text: Tensor) -> Tensor:
    """The bytes of a raw profile, whose digits follow three lines."""
    digits = _bytes(tf.strings.lower(tf.strings.regex_replace(text, r"^(.*\n){3}|\s", "")))
    values = tf.where(digits > ord("9"), digits - ord("a") + 10, digits - ord("0"))[: tf.size(digits) // 2 * 2]
    return 16 * values[::2] + values[1::2]


def _orientation(exif: Tensor, xmp: Tensor) -> Tensor:
    """That of the first directory in the bytes of `exif`, as the next is a thumbnail's; or else that of `xmp`."""
    exif = tf.pad(exif, [[0, 1]])
    exif = exif[tf.where(exif[0] == _EXIF[0], tf.minimum(len(_EXIF), tf.size(exif) - 1), 0) :]

    def number(starts: Tensor | int, length: int) -> Tensor:
        digits = tf.gather(exif, tf.clip_by_value(tf.expand_dims(starts, -1) + tf.range(length), 0, tf.size(exif) - 1))
        weights = 256 ** tf.range(length)
        return tf.reduce_sum(digits * tf.where(exif[0] == ord("I"), weights, weights[::-1]), axis=-1)

    entries = number(4, 4) + 2 + 12 * tf.range(number(number(4, 4), 2))
    entries = tf.boolean_mask(entries, number(entries, 2) == _ORIENTATION)
    stated = tf.where(number(entries + 2, 2) == 4, number(entries + 8, 4), number(entries + 8, 2))
    in_xmp = tf.reduce_max([_number(_after(xmp, b"tiff:Orientation" + sign), 0, 1) for sign in (b'="', b">")])
    value = tf.concat([stated, [in_xmp - ord("0")]], axis=0)[0]
    return tf.where((value >= 1) & (value <= 8), value, 1)


def _product(sides: Tensor) -> Tensor:
    return tf.reduce_prod(tf.cast(tf.stack(sides), tf.int64) % 2**32)


def _bytes(text: Tensor) -> Tensor:
    """As int32 [length]."""
    return tf.cast(tf.io.decode_raw(text, tf.uint8), tf.int32)


def _number(text: Tensor, start: int, length: int, *, little: bool = False) -> Tensor:
    """Zeros follow the end of `text`."""
    digits = tf.cast(tf.io.decode_raw(text, tf.uint8, fixed_length=start + length)[start:], tf.int32)
    return tf.reduce_sum((digits if little else digits[::-1]) * 256 ** tf.range(length))


def _starts(texts: Tensor, start: bytes) -> Tensor:
    return tf.strings.substr(texts, 0, len(start)) == start


def _from(text: Tensor, start: int) -> Tensor:
    return tf.strings.substr(text, tf.minimum(start, tf.strings.length(text)), tf.strings.length(text))


def _first(chunks: Tensor, start: bytes) -> Tensor:
    """The rest of the first chunk that starts so, or nothing."""
    return _from(tf.strings.reduce_join(tf.boolean_mask(chunks, _starts(chunks, start))[:1]), len(start))


def _after(text: Tensor, separator: bytes) -> Tensor:
    return tf.strings.reduce_join(tf.strings.split([text], separator, maxsplit=1).values[1:])
