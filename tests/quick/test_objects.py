"""From patches to objects, choosing among them, and what belongs to them. No network runs here."""

import numpy as np
import pytest
import tensorflow as tf
from pytest import approx

from data_prep.classes import PASCAL, meant_by, spellings
from editbase.errors import UserError
from editcore.segment.boxes import generalized_iou
from editcore.segment.boxhead.network import patch_centres
from editcore.segment.classes.attachments import owners_of
from editcore.segment.detect import Detections, Patches, detect, detect_at
from editcore.segment.objects import Object, matching
from editcore.segment.shadows import with_shadows
from editcore.segment.stage import coverage
from objrm.evaluation.summary import object_scores
from objrm.training.verdict import verdict

SIZE = tf.constant([1000, 2000])
WHOLE, LEFT, RIGHT = [[0, 0], [1000, 2000]], [[0, 0], [1000, 1200]], [[0, 800], [1000, 1200]]


def seen(windows, objects):
    """What a perfect box head says of `objects`: each a class, its box, and the box of what its class map marks."""
    tiles = []
    for (top, left), (height, width) in windows:
        centres = patch_centres(20) * (width, height) + (left, top)
        maps = [np.zeros((20, 20, 2)), np.tile(patch_centres(20), 2), np.zeros((20, 20)), np.zeros((20, 20))]
        for label, box, marked in objects:
            on, shown = (((centres > b[:2]) & (centres < b[2:])).all(axis=-1) for b in (box, marked))
            maps[0][shown, label], maps[2][on], maps[3][on] = 1, 0.9, 1
            maps[1][on] = (np.array(box) - 2 * [left, top]) / (2 * [width, height])
        tiles.append(maps)
    return Patches(
        tf.constant(windows), *(tf.constant(np.stack(part), tf.float32) for part in zip(*tiles, strict=True))
    )


def test_touching_objects_are_told_apart_and_a_partial_map_finds_the_whole():
    first, second = (200, 200, 600, 800), (600, 300, 1000, 800)
    found = detect(seen([WHOLE], [(0, first, first), (0, second, (600, 550, 1000, 800))]), SIZE)
    np.testing.assert_allclose(found.boxes, [first, second], atol=15)
    assert found.scores.numpy() == approx([1, (0.5**0.5) ** (1 - 0.4)], abs=0.02) and not found.labels.numpy().any()


def test_an_object_across_tiles_is_found_once_and_whole():
    box = (500, 200, 1500, 800)
    found = detect(seen([WHOLE, LEFT, RIGHT], [(1, box, box)]), SIZE)
    np.testing.assert_allclose(found.boxes, [box], atol=25)


def test_a_hand_whose_neighbours_predict_its_person_is_no_object_of_its_own():
    person, hand = (200, 100, 1000, 900), (500, 400, 700, 500)
    patches = seen([WHOLE, LEFT], [(0, person, person)])
    close = seen([WHOLE, LEFT], [(0, hand, hand)])
    close = close._replace(probabilities=0.8 * close.probabilities)
    both = Patches(*(tf.concat([whole[:1], part[1:]], 0) for whole, part in zip(patches, close, strict=True)))
    assert len(detect(close, SIZE).boxes) == len(detect(both, SIZE).boxes) == 1


def test_a_click_needs_no_class_and_finds_nothing_on_the_background():
    patches = seen([WHOLE, RIGHT], [(0, box := (1400, 200, 1800, 600), (0, 0, 0, 0))])
    assert not len(detect(patches, SIZE).boxes) and not len(detect_at(patches, SIZE, tf.constant([90.0, 90])).boxes)
    np.testing.assert_allclose(detect_at(patches, SIZE, tf.constant([1500.0, 300])).boxes, [box, box], atol=10)


def test_a_mask_covers_the_patches_of_each_tile_that_it_lies_on():
    logits = tf.concat([tf.fill([1, 112, 56, 1], 9.0), tf.fill([1, 112, 56, 1], -9.0)], axis=2)
    whole, right = coverage(
        tf.constant([WHOLE, RIGHT]), 20, tf.constant([[800.0, 400, 1400, 600]]), logits, SIZE
    ).numpy()
    assert whole[8:12, 8:11].min() > 0.99 and whole.sum() == approx(12, abs=0.1)
    assert right[8:12, :5].min() > 0.99 and right.sum() == approx(20, abs=0.2)


def test_giou_by_hand():
    pairs = tf.constant([[[0, 0, 2, 2], [1, 1, 3, 3]], [[0, 0, 1, 1], [2, 0, 3, 1]]], tf.float32)
    assert generalized_iou(pairs[:, 0], pairs[:, 1]).numpy() == approx([1 / 7 - 2 / 9, -1 / 3])


def solid(box):
    return Object("person", 1, box, (100, 200), lambda: np.ones((box[3] - box[1], box[2] - box[0]), bool))


PEOPLE = SUBJECT, BEHIND, AWAY = solid((10, 10, 60, 90)), solid((50, 20, 60, 40)), solid((150, 40, 160, 70))


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        ("main", [SUBJECT]),
        ((55, 30), [BEHIND]),
        ((161, 50), [AWAY]),
        ((100, 50), []),
        ((8, 8, 62, 92), [SUBJECT]),
        ((0, 0, 200, 100), list(PEOPLE)),
        ((20, 50, 30, 60), [SUBJECT]),
        ((90, 0, 120, 30), []),
    ],
)
def test_what_a_keep_means(keep, expected):
    assert matching(keep, PEOPLE, (100, 200)) == expected


@pytest.mark.parametrize(("keep", "cause"), [((200, 5), "outside the photo"), ("largest", "What to keep is")])
def test_a_bad_keep_is_named(keep, cause):
    with pytest.raises(UserError, match=cause):
        matching(keep, PEOPLE, (100, 200))


def test_a_hand_that_was_found_apart_is_part_of_its_person():
    assert solid((0, 30, 20, 40)).is_part_of(SUBJECT) and not SUBJECT.is_part_of(BEHIND)
    assert not solid((55, 30, 90, 40)).is_part_of(SUBJECT) and not AWAY.is_part_of(SUBJECT)


def test_what_is_carried_or_ridden_has_an_owner_and_what_stands_near_has_none():
    things = [
        ("person", (100, 100, 200, 400), -1),
        ("backpack", (80, 150, 130, 250), 0),
        ("bicycle", (40, 260, 280, 450), 0),
        ("person", (600, 100, 700, 400), -1),
        ("umbrella", (560, 40, 740, 110), 3),
        ("bicycle", (690, 260, 900, 400), -1),
        ("bottle", (620, 360, 640, 400), -1),
        ("car", (500, 150, 900, 380), -1),
    ]
    names, boxes, owners = zip(*things, strict=True)
    classes = sorted(set(names))
    found = Detections(tf.constant(boxes, tf.float32), tf.constant([*map(classes.index, names)]), tf.ones(8), None)
    assert tuple(owners_of(found, classes, 0.5).numpy()) == owners


def test_a_shadow_at_the_feet_goes_but_no_road_and_no_dark_spot_apart():
    photo, mask = np.full((300, 600, 3), (190, 170, 130), np.uint8), np.zeros((300, 600), bool)
    mask[80:200, 280:320] = True
    photo[mask], photo[192:208, 320:400], photo[190:200, 180:220] = (200, 0, 0), (95, 85, 70), (95, 85, 70)
    box = tf.constant([[280.0, 80, 320, 200]])
    marked = with_shadows(tf.constant(photo), tf.constant(mask), box).numpy()
    assert marked[193:207, 325:399].all() and not marked[:, :270].any() and not marked[:, 410:].any()
    photo[192:208, 320:] = (95, 85, 70)
    np.testing.assert_array_equal(with_shadows(tf.constant(photo), tf.constant(mask), box), mask)


def test_plurals_and_synonyms_name_a_class_but_a_narrower_word_does_not():
    words = {"people": "person", "Bikes": "bicycle", "buses": "bus", "sofas": "couch", "planes": "airplane"}
    assert {word: meant_by(word, PASCAL) for word in words} == words
    assert meant_by("men", PASCAL) is None and meant_by("bike", ("bicycle", "bike")) == "bike"
    assert PASCAL[spellings(PASCAL)["people"]] == "person" and PASCAL[spellings(PASCAL)["buses"]] == "bus"


def test_one_blob_covers_two_objects_and_finds_neither_singly():
    left, right = np.zeros((2, 10, 10), bool)
    left[:4, :4] = right[:4, 6:] = True
    blob = np.pad(np.ones((4, 10), bool), [(0, 6), (0, 0)])
    assert object_scores([left, right], blob, [blob]) == [(0.16, True, False)] * 2
    assert object_scores([left, right], left, [left]) == [(0.16, True, True), (0.16, False, False)]


def test_the_verdict_is_only_as_sure_as_the_photos_are_many():
    few, many = np.eye(2, dtype=bool).repeat(2, axis=0), np.eye(2, dtype=bool).repeat(50, axis=0)
    assert "at least 60%" in (word := verdict(few, few, ["a", "b"], [True])) and "Too few to judge: a, b." in word
    assert "at least 97%" in (word := verdict(many, many, ["a", "b"], [True])) and "Check" not in word
    assert (
        "Do not rely on it" in (word := verdict(many & [True, False], many, ["a", "b"], [True])) and "missed: b" in word
    )
