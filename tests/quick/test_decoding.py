"""Image files to pixels inside a graph."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from data_prep.images import read_photo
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
