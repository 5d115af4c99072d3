"""The SavedModels, through the loader that TensorFlow Serving uses."""

import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from data_prep.images import read_photo
from editcore.encoded import decoded
from editcore.export import run_saved_model, sample_photo

decode = tf.function(decoded, [tf.TensorSpec([], tf.string)], autograph=False)


def pixels(file):
    return np.asarray(Image.open(io.BytesIO(file)))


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


def test_the_translator_takes_files_with_or_without_boxes_and_names_its_classes(trained, translator, demo):
    records = [demo.select("val", name)[0] for name in demo.classes]
    rows = {"photo_bytes": [record.path.read_bytes() for record in records], "target": demo.classes[::-1]}
    boxes = [[record.instances[0].box, (0, 0, 0, 0)] for record in records]
    requests = [("encoded", rows), ("encoded_boxes", rows | {"boxes": boxes}), ("classes", {})]
    found, boxed, names = run_saved_model(trained.saved_model, requests)
    for number, (record, target) in enumerate(zip(records, rows["target"], strict=True)):
        for served, where in ((found, {}), (boxed, {"boxes": boxes[number][:1]})):
            live = translator.translate(read_photo(record.path).pixels, target, **where)
            assert live.objects == 1
            np.testing.assert_allclose(pixels(served["photo_bytes"][number]), live.image, atol=1)
            np.testing.assert_array_equal(pixels(served["mask_bytes"][number]), live.mask)
    assert [name.decode() for name in names["classes"]] == list(demo.classes)
    assert json.loads((trained.saved_model / "assets.extra/classes.json").read_text()) == list(demo.classes)


def test_an_unknown_target_is_named(trained):
    request = {"photos": np.zeros((1, 8, 8, 3), np.uint8), "masks": np.zeros((1, 8, 8), np.uint8), "target": "cow"}
    with pytest.raises(tf.errors.InvalidArgumentError, match="Known: longneck, puffball"):
        run_saved_model(trained.saved_model, [("serving_default", request)])


def test_the_remover_takes_files_and_names_its_classes(removal_run, remover, demo):
    record = demo.select("val", "puffball")[0]
    rows = {"photo_bytes": [record.path.read_bytes()] * 2, "classes": [["puffball"], ["longneck"]]}
    served, names = run_saved_model(removal_run.saved_model, [("encoded", rows), ("classes", {})])
    for file, classes in zip(served["photo_bytes"], rows["classes"], strict=True):
        np.testing.assert_allclose(pixels(file), remover.remove(read_photo(record.path).pixels, classes).image, atol=1)
    assert [pixels(file).any() for file in served["mask_bytes"]] == [True, False]
    assert [name.decode() for name in names["classes"]] == list(demo.classes)
