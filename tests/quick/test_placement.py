import numpy as np
import pytest
import tensorflow as tf

from instamask.inference.frames import Frame
from instamask.inference.placement import placed


def new_box(rows, columns):
    """Where an object as high as its frame allows, and half as wide, stands for an old one in a 200 px photo."""
    mask = np.zeros((200, 200), bool)
    mask[slice(*rows), slice(*columns)] = True
    opacity = np.pad(np.ones((80, 40, 1), np.float32), [(10, 10), (30, 30), (0, 0)])
    frame = placed(Frame.around(tf.constant(mask)), tf.constant(mask), tf.constant(opacity))
    return np.ravel(frame.start.numpy() + int(frame.side) * np.array([[0.1, 0.3], [0.9, 0.7]])).tolist()


def test_with_room_it_stands_where_the_old_one_stood():
    assert new_box((110, 150), (60, 140)) == pytest.approx([70, 80, 150, 120], abs=1)


def test_it_shrinks_towards_its_feet_to_keep_its_head():
    assert new_box((20, 60), (60, 140)) == pytest.approx([1, 85, 60, 115], abs=1)


def test_the_edges_that_cut_the_old_one_cut_it_too():
    assert new_box((0, 60), (60, 140))[0] == pytest.approx(-20, abs=1)
    assert new_box((160, 200), (60, 140))[2] == pytest.approx(200 + 0.22 * 80, abs=1)
