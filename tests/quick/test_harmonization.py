"""Fitting a new object into its scene, and what hides a part of one. No network runs here."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import skimage.data
import tensorflow as tf

from editcore.segment.detect import Detections, Patches
from instamask.inference.harmonization import harmonized, shadow, softness
from instamask.inference.occlusion import with_bars, with_occluders, without_close_ups

SCENE = cv2.resize(skimage.data.astronaut(), (128, 128), interpolation=cv2.INTER_AREA).astype(np.float32)
ANIMAL = skimage.data.chelsea()[100:228, 200:328].astype(np.float32)
MASK = np.pad(np.ones((85, 60, 1), np.float32), [(30, 13), (34, 34), (0, 0)])


def fitted(scene):
    return harmonized(*map(tf.constant, (ANIMAL, MASK, scene, MASK, scene))).numpy()


def test_an_object_keeps_its_colours_in_daylight_and_takes_a_photos_tint_or_gloom():
    assert np.abs(fitted(SCENE) - ANIMAL).mean() < 6
    grey = SCENE.mean(axis=2, keepdims=True).repeat(3, axis=2)
    assert np.ptp(fitted(grey), axis=2).max() < 0.01
    sepia = fitted(grey * np.float32([1, 0.9, 0.7]))
    assert np.abs(sepia[..., 2] - 0.7 * sepia[..., 0]).mean() < 1
    assert fitted(SCENE / 3).mean() < 0.65 * ANIMAL.mean()
    assert np.percentile(fitted(SCENE / 4 + 170).mean(axis=2), 5) > 100 > np.percentile(ANIMAL.mean(axis=2), 5)


def test_only_an_object_that_was_out_of_focus_is_blurred():
    sharp, soft = (float(softness(SCENE, MASK, old, MASK)[0]) for old in (SCENE, cv2.GaussianBlur(SCENE, (0, 0), 3)))
    assert sharp == 0 and soft > 0.5


def test_a_shadow_falls_on_the_ground_and_not_on_the_sky():
    sky, grass = np.full_like(SCENE, 200), np.random.default_rng(0).normal(100, 9, SCENE.shape).astype(np.float32)
    assert not shadow(MASK, sky, sky, MASK).numpy().any()
    faint, strong = (shadow(MASK, before, grass, MASK).numpy()[..., 0] for before in (grass, grass / 2))
    assert 0.1 < faint[116, 64] < strong[116, 64] and not strong[:95].any() and not strong[:, :25].any()


@pytest.mark.parametrize(("colour", "stays"), [((240, 240, 240), True), ((40, 120, 40), False), ((150, 90, 30), False)])
def test_a_post_across_an_object_is_in_front_but_not_the_background_nor_a_slip_of_the_mask(colour, stays):
    photo, instances = np.full((200, 300, 3), (40, 120, 40), np.uint8), np.zeros((200, 300), np.int32)
    photo[60:140, 80:220], instances[60:140, 80:220] = (150, 90, 30), 1
    photo[np.s_[20:180] if stays else np.s_[60:140], 146:154], instances[:, 146:154] = colour, 0
    box, nothing = tf.constant([80.0, 60, 220, 140]), tf.zeros([200, 300, 1], tf.bool)
    front = with_bars(nothing, tf.constant(photo), tf.constant(instances), 1, box).numpy()[..., 0]
    assert front[35:165, 148:152].all() if stays else not front.any()
    assert not front[:, :140].any()


def test_of_the_finds_around_an_object_only_another_that_stands_lower_is_cut_out_and_kept():
    instances, cut = np.zeros((200, 300), np.int32), []
    instances[40:120, 80:220], instances[120:170, 60:120] = 1, 2
    chosen, behind, far, in_front = [60, 120, 120, 170], [200, 10, 260, 100], [0, 150, 30, 200], [190, 110, 260, 180]
    found = Detections(np.float32([chosen, behind, far, in_front]), np.zeros(4), np.ones(4), np.zeros(4))

    def cut_all(photo, boxes, cues):
        cut.extend(boxes.numpy().tolist())
        return [tf.fill([len(boxes), 8, 8, 1], 5.0)]

    stage = SimpleNamespace(patches=lambda *_: Patches(*[tf.zeros([1])] * 5), detect=lambda *_: found, cut_all=cut_all)
    marked = with_occluders(stage, tf.zeros([200, 300, 3], tf.uint8), tf.constant(instances)).numpy()
    front = np.zeros_like(instances)
    front[110:180, 190:260] = -1
    np.testing.assert_array_equal(marked, np.where(instances, instances, front))
    assert cut == [in_front]


def test_only_a_large_object_that_the_edge_cuts_is_left_with_what_touches_it():
    instances = np.zeros((200, 400), np.int32)
    instances[50:, :120], instances[170:, 150:180], instances[20:180, 220:380] = 1, 2, 3
    instances[160:180, 120:140] = 4
    assert without_close_ups(tf.constant(instances)).numpy()[175, [10, 160, 300, 130]].tolist() == [-1, 2, 3, -1]
