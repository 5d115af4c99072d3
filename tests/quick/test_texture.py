import cv2
import numpy as np
import pytest
import tensorflow as tf

from editcore.imageops.sparse import Points
from editcore.inpaint.matching import without_bleeding
from editcore.inpaint.texture import TexturedFill

HOLE = np.pad(np.ones((48, 32, 1), np.float32), [(40, 40), (48, 48), (0, 0)])


def textured(photo, hole=HOLE):
    """The hole's pixels, where a network has given the true picture but blurred."""
    picture = cv2.resize(photo.astype(np.float32), (128, 128), interpolation=cv2.INTER_AREA)
    picture = np.where(hole > 0, cv2.GaussianBlur(picture, (0, 0), 2), picture)
    return filled(picture, photo, hole)


def filled(picture, photo, hole):
    fill = TexturedFill(tf.constant(picture), hole, tf.constant(photo), tf.constant([0, 0]), tf.constant([768, 768]))
    mask = np.kron(hole[..., 0], np.ones((6, 6))) > 0
    return fill.at(Points.of(tf.constant(mask))).numpy().reshape(mask.any(axis=1).sum(), -1, 3)


def pebbles():
    coarse = np.random.default_rng(0).normal(128, 20, (128, 128))
    return np.dstack([cv2.resize(coarse, (768, 768), interpolation=cv2.INTER_CUBIC)] * 3).clip(0, 255).astype(np.uint8)


def test_a_fill_gets_most_of_the_contrast_of_its_surroundings():
    photo = pebbles()
    assert cv2.GaussianBlur(photo, (0, 0), 12).std() < 0.2 * photo.std()
    assert 0.7 < textured(photo).std() / photo.std() < 1.1


@pytest.mark.parametrize("hole", [HOLE, np.ones_like(HOLE)])
def test_nothing_is_borrowed_from_the_hole(hole):
    picture, photo = np.full((128, 128, 3), 128, np.float32), pebbles()
    other = np.where(np.kron(hole, np.ones((6, 6, 1))) > 0, 255 - photo, photo)
    np.testing.assert_array_equal(filled(picture, photo, hole), filled(picture, other, hole))


@pytest.mark.parametrize(("brighter", "bound"), [(2, 0.5), (6, 3)])
def test_a_hole_in_a_plain_wall_borrows_no_fence(brighter, bound):
    """The fence is too fine to show at the picture's size, where the fill is more like it than like the wall."""
    photo, picture = np.full((768, 768, 3), 120, np.uint8), np.full((128, 128, 3), 120, np.float32)
    photo[:120, ::2], photo[:120, 1::2], picture[:20] = 90 + brighter, 150 + brighter, 120 + brighter
    assert np.ptp(filled(picture + brighter * HOLE, photo, HOLE)[30:-30, 30:-30]) < bound  # the fence has 60


def test_a_faded_horizon_is_drawn_crisp():
    photo = np.full((768, 768, 3), 150, np.uint8)
    photo[384:] = np.random.default_rng(0).normal(125, 8, (384, 768, 1))
    rows = textured(photo)[:, 30:-30].mean(axis=(1, 2))
    assert rows[141] - rows[146] > 15  # of 25, where the blur leaves 4


def test_a_blend_of_two_colours_becomes_the_one_or_the_other():
    picture = np.full((128, 128, 3), (90, 160, 60), np.float32)
    picture[64:] = 140, 100, 70
    bled = np.where(HOLE > 0, cv2.GaussianBlur(picture, (0, 0), 14), picture)
    mended = without_bleeding(tf.constant(bled), HOLE).numpy()
    assert np.abs(mended - picture).mean() < 0.5 * np.abs(bled - picture).mean()
    np.testing.assert_array_equal(mended[HOLE[..., 0] == 0], picture[HOLE[..., 0] == 0])
