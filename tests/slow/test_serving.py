"""The SavedModels, through the loader that TensorFlow Serving uses."""

import io
import json

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from data_prep.images import read_photo
from editcore.nn.kernels import use_kernels
from editcore.serving.export import run_saved_model


def pixels(file):
    return np.asarray(Image.open(io.BytesIO(file)))


@use_kernels("portable")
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


@use_kernels("portable")
def test_each_row_gets_its_own_target_and_an_empty_batch_is_empty(trained, translator, demo):
    photo = read_photo((record := demo.select("val", "longneck")[0]).path).pixels
    rows = {"photos": np.stack([photo] * 2), "boxes": np.array([[record.instances[0].box]] * 2), "target": demo.classes}
    requests = [("boxes", rows), ("boxes", {key: np.array(value)[:0] for key, value in rows.items()})]
    served, empty = run_saved_model(trained.saved_model, requests)
    for edit, target in zip(served["photos"], demo.classes, strict=True):
        np.testing.assert_allclose(edit, translator.translate(photo, target, boxes=rows["boxes"][0]).image, atol=1)
    assert (empty["photos"].shape, empty["masks"].shape) == ((0, 128, 128, 3), (0, 128, 128))


def test_an_unknown_target_fails_even_beside_an_unreadable_file(trained):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"cow.*Known: longneck, puffball"):
        run_saved_model(trained.saved_model, [("encoded", {"photo_bytes": [b"text"], "target": ["cow"]})])


@use_kernels("portable")
def test_the_remover_takes_rows_and_files_and_names_its_classes(removal_run, remover, demo):
    record = demo.select("val", "puffball")[0]
    photo, file, classes = read_photo(record.path).pixels, record.path.read_bytes(), ["puffball", "longneck"]
    requests = [
        ("encoded", {"photo_bytes": [file, file[:99], file], "classes": [["puffball", ""], classes, ["longneck", ""]]}),
        ("serving_default", {"photos": [photo] * 2, "classes": [[name] for name in classes]}),
        ("serving_default", {"photos": [photo] * 2, "classes": classes}),
        ("objects", {"photos": photo[None][:0]}),
        ("encoded", {"photo_bytes": [], "classes": np.zeros((0, 1), str)}),
        ("class_names", {"rows": [0]}),
    ]
    files, rows, shared, listed, empty, names = run_saved_model(removal_run.saved_model, requests)
    edited = remover.remove(photo, "puffball").image
    np.testing.assert_allclose([pixels(one) for one in files["photo_bytes"][::2]], [edited, photo], atol=1)
    assert files["photo_bytes"][1] == files["mask_bytes"][1] == b""
    assert [b"cut short" in error for error in files["error"]] == [False, True, False]
    np.testing.assert_allclose([rows["photos"], shared["photos"]], [[edited, photo], [edited, edited]], atol=1)
    assert len(listed["boxes"]) == len(empty["photo_bytes"]) == 0
    assert [name.decode() for name in names["classes"][0]] == list(demo.classes)
