import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage import measure

from editcore.imageops.crops import crop_window, paste, roi_align, sample_window
from editcore.imageops.detail import GrainTransfer
from editcore.imageops.morphology import connected_components
from editcore.imageops.resize import resize_bicubic
from editcore.imageops.sparse import Points
from instamask.inference.frames import Frame

IMAGE = np.arange(5 * 7 * 2).reshape(5, 7, 2).astype(np.uint8)


@given(st.integers(-9, 4), st.integers(-9, 6), st.integers(10, 20), st.booleans())
def test_cutting_past_the_edge_pads_as_numpy_does(top, left, side, mirror):
    padded = np.pad(IMAGE, [(30, 30), (30, 30), (0, 0)], "symmetric" if mirror else "constant")
    crop = sample_window if mirror else crop_window
    window = crop(tf.constant(IMAGE), tf.constant([top, left]), tf.constant([side, side]))
    np.testing.assert_array_equal(window, padded[30 + top : 30 + top + side, 30 + left : 30 + left + side])


def test_roi_align_of_whole_cells_is_those_cells():
    maps = np.arange(2 * 6 * 8, dtype=np.float32).reshape(2, 6, 8, 1)
    cut = roi_align(tf.constant(maps), tf.constant([[0, 0, 3 / 8, 3 / 6], [5 / 8, 2 / 6, 1, 5 / 6]]), 3)
    np.testing.assert_allclose(cut, [maps[0, :3, :3], maps[1, 2:5, 5:]], atol=1e-3)


def test_pasting_changes_the_patch_alone():
    expected = IMAGE.copy()
    expected[3:5, 1:4] = 0
    np.testing.assert_array_equal(
        paste(tf.constant(IMAGE), tf.zeros([2, 3, 2], tf.uint8), tf.constant([3, 1])), expected
    )


@given(arrays(bool, (12, 15), elements=st.booleans(), fill=st.nothing()))
def test_regions_are_scikit_images_connected_components(mask):
    ours, theirs = connected_components(tf.constant(mask), 0).numpy(), measure.label(mask)
    assert len(set(zip(ours.ravel(), theirs.ravel(), strict=True))) == len(np.unique(theirs)) == len(np.unique(ours))
    np.testing.assert_array_equal(ours > 0, mask)


def test_single_pixels_of_a_large_photo_keep_their_regions():
    mask = np.zeros((1500, 2001), bool)
    mask[[0, 700, 1499], [0, 1003, 2000]] = True
    assert sorted(connected_components(tf.constant(mask), 1).numpy()[mask]) == [1, 2, 3]


def test_an_object_and_its_mirror_image_are_framed_alike():
    mask = np.zeros((100, 120), bool)
    mask[50:74, 30:62] = mask[10:50, 54:62] = True
    views = [Frame.around(tf.constant(m)).mask(tf.constant(m), 80).numpy()[..., 0] for m in (mask, mask[:, ::-1])]
    np.testing.assert_allclose(*views, atol=1e-3)
    np.testing.assert_array_equal(views[0][8:72, 24:56] > 127, mask[10:74, 30:62])


def test_grain_comes_from_like_patches():
    """The left half is dark and grainy, and the right half bright and smooth."""
    donor = np.full((256, 256, 3), 200, np.uint8)
    donor[:, :128] = np.random.default_rng(0).normal(60, 8, (256, 128, 1))
    swapped, coarse = (resize_bicubic(image, [32, 32]) for image in (donor[:, ::-1], donor))
    transfer = GrainTransfer(swapped, tf.constant(donor), tf.constant([0, 0]), tf.constant([256, 256]), coarse)
    grain = transfer.at(Points.of(tf.ones([256, 256], tf.bool))).numpy().reshape(256, 256, 3)
    assert grain[:, :64].std() < 1 and 3 < grain[:, -64:].std() < 5
