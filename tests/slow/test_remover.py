import json

import numpy as np
import pytest
import skimage.data
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.classes import PASCAL, class_numbers, spellings
from data_prep.geometry import resize_area
from data_prep.images import Photo, read_photo, write_photo
from data_prep.masks import read_mask, write_mask
from editbase.errors import UserError
from editcore.imageops.morphology import pamr
from editcore.nn.kernels import use_kernels
from editcore.segment.tiles import tile_windows, zoom_windows
from editcore.serving.export import run_saved_model
from objrm.__main__ import main


@pytest.fixture
def photo(demo):
    return read_photo(demo.select("val", "longneck")[0].path).pixels


def cameraman():
    return np.dstack([skimage.data.camera()] * 3)


def test_the_shipped_model_removes_a_person_and_leaves_no_outline(shipped):
    photo = cameraman()
    result = shipped.remove(photo, ["person", "aeroplane"])
    assert result.found == ("person",)
    coat = np.s_[150:, :150]
    assert (photo[coat] < 40).mean() > 0.5 and (result.image[coat] < 40).mean() < 0.001
    np.testing.assert_array_equal(result.image[result.mask == 0], photo[result.mask == 0])
    assert not result.mask[:, 380:].any()


def test_classes_that_are_not_there_leave_the_photo_untouched(shipped):
    result = shipped.remove(skimage.data.coffee(), ["person", "car", "dog", "sofa"])
    assert np.array_equal(result.image, skimage.data.coffee()) and not result.mask.any() and not result.found


def test_a_small_object_in_a_large_photo_is_found(shipped):
    photo = resize_area(skimage.data.rocket()[:200, 100:280], 1400, 2000).copy()
    photo[1100:1180, 300:418] = resize_area(skimage.data.stereo_motorcycle()[0], 80, 118)
    result = shipped.remove(photo, ["motorbike"])
    assert (result.mask[1125:1165, 325:400] > 0).mean() > 0.9 and (result.mask > 0).mean() < 0.01


def test_both_spellings_of_pascals_classes_work():
    voc = ("aeroplane", "motorbike", "sofa", "tvmonitor", "diningtable", "pottedplant")
    expected = ["airplane", "motorcycle", "couch", "tv", "dining table", "potted plant"]
    assert [PASCAL[number] for number in class_numbers(voc, PASCAL)] == expected
    assert [PASCAL[spellings(PASCAL)[name]] for name in voc] == expected
    assert class_numbers(expected, voc) == list(range(6))


@given(st.integers(1, 9000), st.integers(1, 9000))
def test_views_cover_any_photo_and_are_few(height, width):
    windows = tile_windows(tf.constant([height, width]), 336).numpy()
    starts, ends = windows[:, 0], windows[:, 0] + windows[:, 1]
    assert 1 <= len(windows) <= 30 and starts.min() == 0 and ends.max(axis=0).tolist() == [height, width]
    tiles = np.s_[len(windows) > 1 and ends[0].tolist() == [height, width] :]
    for axis in (0, 1):
        assert (np.unique(starts[tiles, axis])[1:] < np.unique(ends[tiles, axis])[:-1]).all()


def test_close_ups_go_to_small_hints_in_tiles_and_not_to_large_objects():
    windows, maps = tile_windows(size := tf.constant([1000, 1000]), 336), np.zeros((5, 25, 25, 2), np.float32)
    maps[0, 3, 3, 0] = maps[1, ..., 0] = 1  # a speck in the whole view, and something that fills the first tile
    maps[4, 12, 24, 1] = 0.1
    assert windows[4].numpy().tolist() == [[375, 375], [625, 625]]
    assert zoom_windows(windows, tf.constant(maps), size).numpy().tolist() == [[[562, 750], [250, 250]]]


@settings(max_examples=6)
@given(st.sampled_from([1, 7, 130, 400]), st.sampled_from([1, 33, 300]))
def test_any_size_comes_back_with_only_the_mask_changed(remover, demo, height, width):
    remover.remove(usual := read_photo(demo.records[0].path).pixels, remover.classes)  # which leaves a hole to fill
    photo = resize_area(usual, height, width)
    result = remover.remove(photo, remover.classes)
    assert result.image.shape == photo.shape and (result.mask >= result.object_mask).all()
    np.testing.assert_array_equal(result.image[result.mask == 0], photo[result.mask == 0])
    for graph in (remover.editor.search.find, remover.editor.fill):
        assert graph.traced.experimental_get_tracing_count() <= 1


def test_a_users_mask_is_grown_unless_it_is_to_be_exact(remover, photo):
    mask = np.zeros(photo.shape[:2], bool)
    mask[40:90, 50:70] = True
    grown, exact = (remover.remove(photo, mask=mask, grow=grow) for grow in (True, False))
    assert np.array_equal(exact.mask > 0, mask) and grown.mask[39:91, 49:71].all() and not grown.mask[:30].any()
    np.testing.assert_array_equal(exact.image[~mask], photo[~mask])


def test_snapping_moves_a_soft_edge_to_the_pictures():
    picture = tf.constant(np.where(np.arange(40)[:, None] < 22, 1, -1) * np.ones((40, 40, 3)), tf.float32)
    probabilities = tf.constant(np.clip((28 - np.arange(40)) / 16, 0, 1)[:, None] * np.ones((40, 40, 1)), tf.float32)
    assert [
        int((edge[20] > 0.5).sum()) for edge in (probabilities.numpy(), pamr(probabilities, picture, 6).numpy())
    ] == [20, 22]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": ["rhino"]}, "Known: airplane, .* longneck, "),
        ({}, "Say what to remove"),
        ({"mask": np.zeros((9, 8))}, "mask's shape"),
        ({"image": np.zeros((8, 9, 3)), "classes": ["longneck"]}, "uint8"),
    ],
)
def test_bad_arguments_are_named(remover, arguments, message):
    with pytest.raises(UserError, match=message):
        remover.remove(**({"image": np.zeros((8, 9, 3), np.uint8)} | arguments))


@use_kernels("portable")
def test_the_saved_model_serves_what_python_gives(removal_run, remover, photo):
    live = remover.remove(photo, ["longneck"])
    requests = [
        ("serving_default", {"photos": photo[None], "classes": ["longneck"]}),
        ("serving_default", {"photos": photo[None], "classes": ["puffball"]}),
        ("boxes", {"photos": photo[None], "boxes": [[live.objects[0].box, (0, 0, 0, 0)]]}),
        ("fill", {"photos": photo[None], "masks": live.object_mask[None]}),
        ("objects", {"photos": np.stack([photo, 0 * photo])}),
    ]
    *edits, listed = run_saved_model(removal_run.saved_model, requests)
    others = (
        remover.remove(photo, **where).image for where in ({"boxes": [live.objects[0].box]}, {"mask": live.object_mask})
    )
    for served, image in zip(edits, (live.image, photo, *others), strict=True):
        np.testing.assert_allclose(served["photos"][0], image, atol=1)
    assert listed["labels"].tolist() == [[b"longneck"], [b""]] and tuple(listed["boxes"][0, 0]) == live.objects[0].box
    assert "dinov2-small" in (notice := (removal_run.saved_model / "assets.extra/LICENSES.txt").read_text())
    assert "Apache-2.0" in notice
    with pytest.raises(tf.errors.InvalidArgumentError, match="Known: longneck, puffball"):
        run_saved_model(removal_run.saved_model, [("serving_default", {"photos": photo[None], "classes": ["cow"]})])


@pytest.fixture
def holiday(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "holiday" / "a.png", Photo(photo))
    write_photo(tmp_path / "holiday" / "b.png", Photo(photo[:20]))
    return tmp_path / "holiday"


def test_a_folder_is_edited_past_a_bad_photo(holiday, removal_run, loaded, command, photo, tmp_path):
    (holiday / "a0.jpg").write_text("not a photo")
    flags = ("--run", removal_run.folder, "--classes", "longneck", "--out", "clean", "--save-masks", "used")
    status, out, err = command(main, "remove", "holiday", *flags)
    assert status == 1 and "a0.jpg" in err
    assert [json.loads(line)["found"] for line in out.splitlines()] == [["longneck"], []]
    edited, used = read_photo(tmp_path / "clean/a.png").pixels, read_mask(tmp_path / "used/a.png")
    assert np.array_equal(edited[used == 0], photo[used == 0]) and not np.array_equal(edited, photo)


def test_the_shipped_model_fills_one_mask_in_a_folder_of_photos_of_its_size(holiday, loaded, command, photo, tmp_path):
    write_mask(tmp_path / "mask.png", np.pad(np.ones((28, 28)), 50))
    status, out, err = command(main, "remove", "holiday", "--mask", "mask.png", "--exact", "--out", "clean")
    assert json.loads(out)["changed_box"] == [50, 50, 78, 78]
    assert status == 1 and "b.png: The mask's shape" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--classes", "persn", "--out", "clean"], "Did you mean 'person'? Known: airplane, apple"),
        (["--classes", "person", "--out", "holiday", "--overwrite"], "is an input"),
        (["--classes", "person", "--out", "clean", "--save-masks", "holiday", "--overwrite"], "is an input"),
        (["--classes", "person", "--out", "clean", "--run", "nowhere"], "does not exist"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(holiday, command, arguments, cause):
    before = {path: path.read_bytes() for path in holiday.iterdir()}
    status, _, err = command(main, "remove", "holiday", *arguments)
    assert status == 1 and cause in err
    assert {path: path.read_bytes() for path in holiday.parent.rglob("*.*")} == before
