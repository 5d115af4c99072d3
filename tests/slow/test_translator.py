import cv2
import numpy as np
import pytest
import skimage.data
import tensorflow as tf

from data_prep.geometry import iou, resize_area
from data_prep.images import read_photo
from data_prep.readers import read_dataset
from editbase.errors import UserError
from editcore.nn.kernels import use_kernels
from editcore.serving.export import Signature, run_saved_model, write_saved_model
from instamask.inference.frames import Frame
from instamask.inference.translator import Translator


def shots(demo, name):
    return [(read_photo(r.path).pixels, r.instances[0].segmentation.draw(128, 128)) for r in demo.select("val", name)]


def framed(mask):
    mask = tf.constant(mask > 0)
    return Frame.around(mask).mask(mask, 32).numpy() > 127


@pytest.mark.parametrize(("source", "target"), [("longneck", "puffball"), ("puffball", "longneck")])
def test_a_tiny_run_learns_the_other_creatures_shape_and_colour(translator, demo, source, target):
    real_photo, real_mask = shots(demo, target)[0]
    for photo, mask in shots(demo, source):
        result = translator.translate(photo, target, mask=mask)
        assert iou(framed(result.mask), framed(real_mask)) > iou(framed(result.mask), framed(mask))
        blue, real_blue, old_blue = (
            image[m > 0, 2].mean() for image, m in ((result.image, result.mask), (real_photo, real_mask), (photo, mask))
        )
        assert abs(blue - real_blue) < abs(blue - old_blue)


def test_every_object_of_a_herd_is_edited_and_the_rest_is_untouched(translator, demo):
    photo, mask = (np.hstack(parts) for parts in zip(*shots(demo, "longneck"), strict=True))
    result = translator.translate(photo, "puffball", mask=mask)
    assert result.objects == 3
    assert all(part.mean() > 10 for part in np.hsplit(result.mask, 3))
    np.testing.assert_array_equal(result.image[~result.changed], photo[~result.changed])
    near = cv2.dilate(mask | result.mask, np.ones((41, 41), np.uint8)) > 0  # with their shadows
    assert not result.changed[~near].any()


def test_a_click_chooses_an_object_and_a_kept_one_stays(translator, demo):
    photo, mask = (np.hstack(parts) for parts in zip(*shots(demo, "longneck"), strict=True))
    depth = cv2.distanceTransform(mask[:, :128], cv2.DIST_L2, 3)
    point = divmod(int(depth.argmax()), 128)[::-1]
    clicked = translator.translate(photo, "puffball", at=[point])
    assert clicked.objects == 1 and iou(clicked.source_mask[:, :128] > 0, depth > 0) > 0.6
    others = translator.translate(photo, "puffball", mask=mask, keep=[point])
    assert (others.objects, len(others.kept)) == (2, 1) and not others.changed[:, :128][depth > 0].any()
    assert sum(one.covers(point) for one in translator.translate(photo, "puffball", mask=mask, draw=True).replaced) == 1


def test_a_mask_with_ids_keeps_them(translator, demo):
    photo, mask = shots(demo, "longneck")[0]
    halves = mask * np.where(np.arange(128) < np.nonzero(mask)[1].mean(), 1, 130).astype(np.uint8)
    assert translator.translate(photo, "puffball", mask=halves, draw=True).objects == 2


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (1300, 2000)])
def test_any_size_comes_back_the_same_size_from_one_trace(translator, demo, size):
    photo = resize_area(shots(demo, "longneck")[0][0], *size)
    mask = np.zeros(size, bool)
    mask[size[0] // 2 :, size[1] // 2 :] = True
    result = translator.translate(photo, "puffball", mask=mask, allow_whole=True)
    assert (result.image.shape, result.image.dtype, result.mask.shape, result.objects) == (
        (*size, 3),
        np.uint8,
        size,
        1,
    )
    assert translator.editor.edit.traced.experimental_get_tracing_count() <= 1


def test_an_empty_mask_or_no_box_changes_nothing(translator, demo):
    photo, mask = shots(demo, "longneck")[0]
    for where in ({"mask": 0 * mask}, {"boxes": []}):
        result = translator.translate(photo, "puffball", **where)
        np.testing.assert_array_equal(result.image, photo)
        assert not result.mask.any()


def test_a_mask_gives_the_same_edit_in_any_dtype(translator, demo):
    photo, mask = shots(demo, "longneck")[0]
    first, *others = (
        translator.translate(photo, "puffball", mask=m).image for m in (mask, 255 * mask, mask > 0, mask / 1.0)
    )
    assert all(np.array_equal(first, other) for other in others)


def test_a_box_gives_nearly_the_masks_edit(translator, demo):
    record, (photo, mask) = demo.select("val", "puffball")[0], shots(demo, "puffball")[0]
    from_box = translator.translate(photo, to="longneck", boxes=[record.instances[0].box])
    assert iou(from_box.source_mask > 0, mask > 0) > 0.8


def test_with_no_annotation_it_finds_the_source_class_and_nothing_else(translator, demo):
    (photo, mask), (other, _) = shots(demo, "longneck")[0], shots(demo, "puffball")[0]
    assert iou(translator.translate(photo, "puffball").source_mask > 0, mask > 0) > 0.6
    panorama = np.hstack([other] * 7 + [photo])
    assert (
        iou(translator.translate(panorama, "puffball").source_mask > 0, np.pad(mask > 0, [(0, 0), (7 * 128, 0)])) > 0.5
    )
    for without in (other, resize_area(skimage.data.coffee(), 128, 128)):
        np.testing.assert_array_equal(translator.translate(without, "puffball").image, without)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"to": "pufball", "boxes": []}, "Did you mean 'puffball'"),
        ({"at": [(9, 3)]}, "outside the photo"),
        ({"boxes": [], "keep": [(3, 3)]}, "nothing was edited"),
        ({"boxes": [(5, 5, 2, 9)]}, "x0 < x1"),
        ({"boxes": (1, 1, 5, 5)}, "A box is"),
        ({"boxes": [(20, 0, 30, 5)]}, "outside the photo"),
        ({"mask": np.zeros((9, 8))}, "mask's shape"),
        ({"image": np.zeros((8, 9, 3)), "boxes": []}, "uint8"),
    ],
)
def test_bad_arguments_are_named(translator, arguments, message):
    with pytest.raises(UserError, match=message):
        translator.translate(**({"image": np.zeros((8, 9, 3), np.uint8), "to": "puffball"} | arguments))


@use_kernels("portable")
def test_the_saved_model_serves_what_python_gives(trained, translator, demo):
    photos, masks = (np.stack(parts) for parts in zip(*shots(demo, "longneck"), strict=True))
    request = {"photos": photos, "masks": masks, "target": "puffball"}
    (served,) = run_saved_model(trained.saved_model, [("serving_default", request)])
    for photo, mask, edited, new_mask in zip(photos, masks, served["photos"], served["masks"], strict=True):
        live = translator.translate(photo, "puffball", mask=mask)
        np.testing.assert_allclose(edited, live.image, atol=1)
        assert iou(new_mask > 0, live.mask > 0) > 0.999


def test_an_export_that_differs_from_the_live_model_is_not_kept(tmp_path):
    example = ({"x": np.zeros(4, np.uint8)}, {"y": np.zeros(4, np.uint8)})
    signature = Signature(lambda x: {"y": x + 9}, [tf.TensorSpec([None], tf.uint8, "x")], [example])
    with pytest.raises(RuntimeError, match="differ from the live model"):
        write_saved_model(tmp_path / "model", {"serving_default": signature}, [], [])
    assert not list(tmp_path.iterdir())


def test_the_shipped_translator_finds_real_giraffes_and_makes_sheep_of_them(photos, shipped):
    translator, seen = Translator.load(to="sheep"), []
    for record in read_dataset(photos / "giraffe-sheep").select("val", "giraffe")[:16]:
        photo = read_photo(record.path).pixels
        result = translator.translate(photo, "sheep")
        np.testing.assert_array_equal(result.image[~result.changed], photo[~result.changed])
        seen += [shipped.look(result.image).found] if result.objects else []
    assert len(seen) > 8
    assert sum("sheep" in found for found in seen) > len(seen) / 2
