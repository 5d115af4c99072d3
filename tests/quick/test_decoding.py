"""Image files to pixels inside a graph."""

import io
import struct

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, PngImagePlugin

from data_prep.images import read_photo
from data_prep.thresholds import foreground
from editcore.serving.decoding import decode_photo
from editcore.serving.export import sample_photo

TRACED = tf.function(decode_photo, [tf.TensorSpec([], tf.string)], autograph=False)


def decode(file):
    pixels, error = TRACED(file)
    assert error.numpy() == b""
    return pixels


def error_of(file):
    return TRACED(file)[1].numpy().decode()


@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(".jpg", "RGB"), (".jpg", "L"), (".png", "RGBA"), (".png", "P"), (".png", "LA"), (".webp", "RGB")],
)
def test_the_graph_reads_a_file_as_the_command_line_does(tmp_path, suffix, mode, endian):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian, exif[0x0112] = endian, orientation
        Image.fromarray(sample_photo(20, 30)).convert(mode).save(file := tmp_path / f"a{suffix}", exif=exif)
        np.testing.assert_allclose(decode(file.read_bytes()), read_photo(file).pixels, atol=1)


def saved(kind, **options):
    Image.fromarray(sample_photo(20, 30)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_file_cut_anywhere_gives_an_error(kind):
    file = saved(kind)
    assert all("cut short" in error_of(file[:end]) for end in (12, 17, 25, 40, len(file) - 60))


def test_another_format_is_refused():
    assert all("not a JPEG" in error_of(file) for file in (b"", b"x", saved("BMP"), saved("GIF"), saved("TIFF")))


def test_every_format_is_held_to_the_limit_by_its_header():
    def patched(file, place, content):
        return file[:place] + content + file[place + len(content) :]

    jpeg, side = saved("JPEG"), 16_000
    files = [
        patched(jpeg, jpeg.index(b"\xff\xc0") + 5, struct.pack(">HH", side, side)),
        patched(saved("PNG"), 16, struct.pack(">II", side, side)),
        patched(saved("WEBP"), 26, struct.pack("<HH", side, side)),
        patched(saved("WEBP", lossless=True), 21, struct.pack("<I", side + (side << 14))),
        patched(saved("WEBP", xmp=b"<x/>"), 24, 2 * side.to_bytes(3, "little")),
    ]
    assert all("over 250,000,000 pixels" in error_of(file) for file in files)


@pytest.mark.parametrize(("suffix", "mode"), [(".png", "RGBA"), (".png", "LA"), (".png", "P"), (".webp", "RGBA")])
def test_what_is_transparent_stays_hidden(tmp_path, suffix, mode):
    layers = np.dstack([sample_photo(20, 30), np.tile(np.repeat(np.uint8([0, 255]), 15), (20, 1))])
    Image.fromarray(layers).convert(mode).save(file := tmp_path / f"a{suffix}", lossless=True, exact=True)
    pixels = decode(file.read_bytes()).numpy()
    assert (pixels[:, :15] == 255).all() and np.array_equal(pixels, read_photo(file).concealed().pixels)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_an_animation_is_an_error(kind):
    assert "an animation" in error_of(saved(kind, save_all=True, append_images=[Image.new("RGB", (30, 20))]))


def exif_of(*directories):
    """The photo's directory, then its thumbnail's. Each states an orientation, or for None only a width."""
    parts, place = [b"Exif\0\0II*\0\x08\0\0\0"], 8
    for number, orientation in enumerate(directories, start=1):
        place += 18
        entry = (0x0112, 3, 1, orientation) if orientation else (0x0100, 3, 1, 30)
        parts.append(struct.pack("<HHHIII", 1, *entry, place * (number < len(directories))))
    return b"".join(parts)


def png_text(keyword, text, *, international=False, packed=False):
    chunks = PngImagePlugin.PngInfo()
    (chunks.add_itxt if international else chunks.add_text)(keyword, text, zip=packed)
    return saved("PNG", pnginfo=chunks)


XMP, RAW = '<x tiff:Orientation="6"/>', f"\nexif\n  32\n{exif_of(6).hex()[:20]}\n{exif_of(6).hex()[20:]}\n"
STATED = {
    "thumbnail alone": (saved("JPEG", exif=exif_of(None, 6)), False),
    "thumbnail and photo": (saved("JPEG", exif=exif_of(8, 1)), True),
    "in a comment": (saved("JPEG", comment=exif_of(6) + XMP.encode()), False),
    "xmp": (saved("JPEG", xmp=XMP.encode()), True),
    "xmp beside a thumbnail's": (saved("JPEG", exif=exif_of(None, 3), xmp=XMP.encode()), True),
    "exif before xmp": (saved("JPEG", exif=exif_of(1), xmp=XMP.encode()), False),
    "xmp element": (saved("WEBP", lossless=True, xmp=b"<tiff:Orientation>5</tiff:Orientation>"), True),
    "png xmp": (png_text("XML:com.adobe.xmp", XMP, international=True), True),
    "packed png xmp": (png_text("XML:com.adobe.xmp", XMP, international=True, packed=True), True),
    "raw profile": (png_text("Raw profile type exif", RAW, packed=True), True),
}


@pytest.mark.parametrize("case", STATED)
def test_orientation_agrees_with_the_command_line(tmp_path, case):
    content, turned = STATED[case]
    (file := tmp_path / "photo").write_bytes(content)
    assert decode(content).shape[0] == (30 if turned else 20)
    np.testing.assert_allclose(decode(content), read_photo(file).pixels, atol=1)


def test_the_graph_thresholds_a_mask_as_python_does():
    in_graph = tf.function(
        lambda mask: foreground(mask, keras.ops), [tf.TensorSpec([None, None], tf.uint8)], autograph=False
    )
    numbered = np.kron(np.arange(132).reshape(11, 12), np.pad(np.ones((4, 4), int), 2))
    for mask in (numbered, np.tile(np.arange(256), (9, 1)), np.array([[255]])):
        np.testing.assert_array_equal(in_graph(mask.astype(np.uint8)), foreground(mask))
