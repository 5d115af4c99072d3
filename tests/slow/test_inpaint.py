import cv2
import numpy as np
import pytest
import skimage.data
import tensorflow as tf

from editcore.inpaint.inpainter import load_inpainter
from editcore.inpaint.task import prepare
from editcore.nn.graphs import MASK, PHOTO, InferenceFunction
from editcore.run import Run
from editcore.training.loop import Trainer


@pytest.fixture(scope="module")
def fill():
    """As the editors do it, with a rim around the mask."""
    inpainter = load_inpainter()
    traced = InferenceFunction(lambda photo, mask: inpainter.fill(photo, inpainter.grow(mask)), [PHOTO, MASK])
    return lambda photo, mask: traced(photo, mask).numpy()


@pytest.fixture
def hole():
    return np.pad(np.ones((200, 200), bool), 156)


def test_nothing_of_what_was_in_the_hole_reaches_the_fill(fill, hole):
    photo = skimage.data.astronaut()
    painted = np.where(hole[..., None], np.uint8([255, 0, 255]), photo)
    assert np.abs(fill(photo, hole).astype(int) - fill(painted, hole)).max() <= 1


def test_pixels_away_from_the_hole_are_untouched(fill, hole):
    photo = skimage.data.astronaut()
    near = cv2.dilate(hole.astype(np.uint8), np.ones((21, 21), np.uint8)) > 0
    np.testing.assert_array_equal(fill(photo, hole)[~near], photo[~near])
    np.testing.assert_array_equal(fill(photo, np.zeros_like(hole)), photo)


def test_a_large_hole_is_as_grainy_as_its_surroundings(fill):
    photo = np.random.default_rng(0).normal((90, 140, 60), 8, (1024, 1024, 3)).astype(np.uint8)
    inside = fill(photo, np.pad(np.ones((600, 600), bool), 212))[300:700, 300:700].astype(float)
    np.testing.assert_allclose(inside.mean(axis=(0, 1)), (90, 140, 60), atol=8)
    assert np.diff(inside, axis=0).std() == pytest.approx(8 * 2**0.5, rel=0.25)


def test_a_run_learns_and_exports_weights_that_fill(tiny, demo, tmp_path, hole):
    run, config = Run(tmp_path), tiny["inpaint"].changed({"adversarial": 0, "held_out": 0.4, "optimizer.rate": 2e-3})
    trainer = Trainer(prepare(config, demo), config, run)
    untrained = trainer.task.evaluate().score
    trainer.train(100)
    assert run.metrics()[-1]["score"] < untrained
    painted = np.where(hole[..., None], 255, np.full((512, 512, 3), 60)).astype(np.uint8)
    assert load_inpainter(run.folder).fill(tf.constant(painted), tf.constant(hole)).numpy()[hole].mean() < 120
