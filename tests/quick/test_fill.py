"""Where and at what scale a hole is filled, with a plain function in the network's place."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from editcore.inpaint.inpainter import Inpainter
from editcore.inpaint.windows import Windows
from editcore.nn.graphs import MASK, PHOTO, InferenceFunction


class MeanColour(Inpainter):
    size = 256

    def predict(self, image, hole):
        mean = tf.reduce_sum(image * (1 - hole), [1, 2]) / tf.maximum(tf.reduce_sum(1 - hole), 1)
        return image + hole * (mean - image)


GROW, FILL = InferenceFunction(MeanColour().grow, [MASK]), InferenceFunction(MeanColour().fill, [PHOTO, MASK, MASK])


def sides(mask):
    windows = Windows(tf.constant(mask > 0), 256)
    return [int(windows[number].size.numpy().max()) for number in range(windows.count)]


@pytest.fixture
def blank():
    return np.zeros((3000, 4000), np.uint8)


def test_a_wire_stays_thin_even_where_it_leaves_a_large_object(blank):
    cv2.line(blank, (0, 900), (3999, 1500), 1, 3)
    cv2.circle(blank, (600, 1000), 400, 1, -1)
    hole = GROW(blank > 0).numpy()
    assert hole[blank > 0].all() and hole[:, 1400:].sum(axis=0).max() <= 30
    assert 820 < hole[:, 600].sum() < 870
    large, *small = sides(hole)
    assert 1200 < large < 2000 and np.median(small) == 256


def test_specks_change_little_and_share_windows(blank):
    blank[tuple(np.random.default_rng(0).integers(0, (1000, 1300), (100, 2)).T)] = 1
    assert GROW(blank > 0).numpy().sum() < 100 * 12**2
    assert len(windows := sides(blank)) < 50 and max(windows) == 256


def test_far_apart_objects_each_get_their_own_scale(blank):
    blank[100:300, 100:180] = blank[1500:2500, 2500:3300] = 1
    assert sides(blank) == [pytest.approx(1600, rel=0.05), pytest.approx(320, rel=0.15)]


@given(st.sampled_from([1, 9, 300, 700]), st.sampled_from([1, 40, 900]), st.integers(0, 99))
def test_the_whole_hole_is_filled_and_nothing_else(height, width, seed):
    rng = np.random.default_rng(seed)
    hole = cv2.resize(rng.random((5, 5)), (width, height), interpolation=cv2.INTER_CUBIC) > 0.8
    hole |= rng.random(hole.shape) < 1e-4
    photo = np.where(hole[..., None], np.uint8([255, 0, 255]), np.uint8(60))
    filled = FILL(photo, hole, hole).numpy()
    assert (filled[~hole] == 60).all() and (filled[hole, 0] < 160).all()


def test_what_is_hidden_may_have_any_resolution():
    photo, hole = np.random.default_rng(0).integers(0, 256, (900, 1200, 3), np.uint8), np.zeros((900, 1200), bool)
    hole[300:600, 500:640], coarse = True, np.array([[False, False, True]])
    np.testing.assert_array_equal(
        FILL(photo, hole, coarse), FILL(photo, hole, np.kron(coarse, np.ones((900, 400))) > 0)
    )


def test_what_is_hidden_is_not_smeared_into_the_fill():
    photo, (hole, kept) = np.full((200, 200, 3), 50, np.uint8), np.zeros((2, 200, 200), bool)
    hole[50:150, 60:100] = kept[:, 100:] = True
    photo[kept] = 250
    seen, hidden = (FILL(photo, hole, mask).numpy() for mask in (hole, kept))
    assert seen[hole].mean() > 120 and abs(hidden[hole].mean() - 50) < 2 and (hidden[kept] == 250).all()
