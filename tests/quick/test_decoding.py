"""Image files to pixels inside a graph."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from data_prep.images import read_photo
from data_prep.thresholds import foreground
from editcore.serving.decoding import decode_photo
from editcore.serving.export import sample_photo

decode = tf.function(decode_photo, [tf.TensorSpec([], tf.string)], autograph=False)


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


def test_a_truncated_or_enormous_file_is_an_error(tmp_path):
    for suffix in (".jpg", ".png"):
        Image.fromarray(sample_photo(64, 64)).save(file := tmp_path / f"a{suffix}")
        with pytest.raises(tf.errors.InvalidArgumentError):
            decode(file.read_bytes()[:-600])
    png = file.read_bytes()
    with pytest.raises(tf.errors.InvalidArgumentError, match="Over 250000000 pixels"):
        decode(png[:16] + (20_000).to_bytes(4) * 2 + png[24:])


@pytest.mark.parametrize(("suffix", "mode"), [(".png", "RGBA"), (".png", "LA"), (".png", "P"), (".webp", "RGBA")])
def test_what_is_transparent_stays_hidden(tmp_path, suffix, mode):
    layers = np.dstack([sample_photo(20, 30), np.tile(np.repeat(np.uint8([0, 255]), 15), (20, 1))])
    Image.fromarray(layers).convert(mode).save(file := tmp_path / f"a{suffix}", lossless=True, exact=True)
    pixels = decode(file.read_bytes()).numpy()
    assert (pixels[:, :15] == 255).all() and np.array_equal(pixels, read_photo(file).concealed().pixels)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".gif"])
def test_an_animation_is_an_error(tmp_path, suffix):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(file := tmp_path / f"a{suffix}", save_all=True, append_images=[second])
    with pytest.raises(tf.errors.InvalidArgumentError, match="An animation"):
        decode(file.read_bytes())


def test_an_orientation_in_xmp_counts(tmp_path):
    Image.fromarray(sample_photo(20, 30)).save(file := tmp_path / "a.jpg", xmp=b'<x tiff:Orientation="6"/>')
    assert decode(file.read_bytes()).shape == read_photo(file).pixels.shape == (30, 20, 3)


def test_the_graph_thresholds_a_mask_as_python_does():
    in_graph = tf.function(
        lambda mask: foreground(mask, keras.ops), [tf.TensorSpec([None, None], tf.uint8)], autograph=False
    )
    numbered = np.kron(np.arange(132).reshape(11, 12), np.pad(np.ones((4, 4), int), 2))
    for mask in (numbered, np.tile(np.arange(256), (9, 1)), np.array([[255]])):
        np.testing.assert_array_equal(in_graph(mask.astype(np.uint8)), foreground(mask))
