"""The SavedModels, through the loader that TensorFlow Serving uses."""

import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from data_prep.images import read_photo
from editcore.serving.export import run_saved_model


def pixels(file):
    return np.asarray(Image.open(io.BytesIO(file)))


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
