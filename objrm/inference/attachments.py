"""What belongs to an object, and goes with it: what a person carries or rides, and the shadow at its feet."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.classes import spelled_as
from editcore.imageops.crops import crop_window, image_size, paste_mask
from editcore.imageops.morphology import connected_components, dilate
from editcore.imageops.resize import shrink_mask, upsample_mask
from editcore.segment.boxes import box_area, box_pixels, intersection
from editcore.segment.detect import Detections

_CARRIED = (
    *("backpack", "handbag", "suitcase", "umbrella", "tie", "cell phone", "frisbee", "tennis racket"),
    *("baseball bat", "baseball glove", "skis", "snowboard", "skateboard", "surfboard"),
)
_HELD = ("bottle", "cup", "wine glass", "book", "remote", "teddy bear", "sports ball", "kite")
"""These also stand about, so they must lie within the person's box."""
_RIDDEN = ("bicycle", "motorcycle", "horse", "elephant")
_LEAST_SHARE = 0.8  # of the threshold: beside a person, less evidence will do

_SHADOW_GRID = [64, 160]
_SHADOW_REACH = (1.3, 0.35)  # to each side of the box, and above and below its bottom, in its heights
_DARKER, _SAME_HUE = 0.28, 0.22  # in log levels


def owners_of(found: Detections, classes: Sequence[str], threshold: float) -> Tensor:
    """For each detection, the index of the person who carries or rides it, or -1."""

    def among(names: Sequence[str]) -> Tensor:
        return tf.gather(np.isin(classes, [spelled_as(name, classes) or "" for name in names]), found.labels)

    things, people = found.boxes[:, None], found.boxes
    (x0, y0, x1, y1), (left, top, right, bottom) = (tf.unstack(boxes, 4, axis=-1) for boxes in (things, people))
    arm = 0.06 * tf.maximum(right - left, bottom - top)
    inside = intersection(things, people) / box_area(things)
    in_reach = intersection(things, people + arm[:, None] * [-1, -1, 1, 1]) / box_area(things)
    size, middle = box_area(things) / box_area(people), (left + right) / 2

    carried = among(_CARRIED)[:, None] & (in_reach > 0.1) & (size < 3)
    held = among(_HELD)[:, None] & (inside > 0.8) & (size < 0.2) & (y1 < bottom - 0.2 * (bottom - top))
    astride = (x0 < middle) & (middle < x1) & (top < y0 + 0.1 * (y1 - y0)) & (y0 < bottom) & (bottom < y1 + arm)
    ridden = among(_RIDDEN)[:, None] & astride & (size > 0.25) & (size < 12) & (inside * size > 0.15)
    likely = (found.scores[:, None] >= _LEAST_SHARE * threshold) & (found.scores >= threshold)
    ties = tf.where((carried | held | ridden) & among(["person"]) & likely, in_reach + inside, 0.0)
    return tf.argmax(tf.pad(ties, [[0, 0], [1, 0]], constant_values=1e-6), axis=1, output_type=tf.int32) - 1


def with_shadows(photo: Tensor, mask: Tensor, boxes: Tensor) -> Tensor:
    """A boolean `mask` [height, width] of objects, with the shadow at the foot of each of their `boxes`."""

    def add(marked: Tensor, box: Tensor) -> Tensor:
        (across, down), (x0, y0, x1, y1) = _SHADOW_REACH, tf.unstack(box)
        ground = tf.stack([x0, y1, x1, y1]) + (y1 - y0) * [-across, -down, across, down]
        start, size = box_pixels(ground, image_size(photo))
        colours = tf.image.resize(crop_window(photo, start, size), _SHADOW_GRID, "area")
        objects = shrink_mask(crop_window(mask[..., None], start, size), _SHADOW_GRID)
        first, last = tf.cast(start, tf.float32), tf.cast(start + size, tf.float32)
        y, x = (tf.linspace(first[axis], last[axis], _SHADOW_GRID[axis]) for axis in (0, 1))
        feet = (tf.abs(y - y1) < 0.12 * (y1 - y0))[:, None, None] & ((x0 < x) & (x < x1))[:, None]
        return paste_mask(marked, upsample_mask(_shadow(colours, objects, feet), size), start)

    standing = tf.boolean_mask(boxes, boxes[:, 3] < tf.cast(image_size(photo)[0] - 1, tf.float32))
    return tf.foldl(add, standing, mask[..., None], parallel_iterations=1)[..., 0]


def _shadow(colours: Tensor, objects: Tensor, feet: Tensor) -> Tensor:
    """1 on what is darker than the ground, has its hue, touches an object's `feet`, and ends within the window.

    What goes on past the window may as well be a hedge or a road. All are [rows, columns, channels].
    """
    levels, free = tf.math.log(colours + 12), dilate(objects, 1)[..., 0] < 0.2
    light = tf.reduce_mean(levels, axis=-1)
    hue, lower = levels - light[..., None], free & (tf.range(_SHADOW_GRID[0]) >= _SHADOW_GRID[0] // 3)[:, None]
    sample = tf.sort(tf.pad(tf.boolean_mask(light, lower), [[1, 0]]))
    ground = sample[tf.size(sample) * 6 // 10]
    lit = tf.cast(lower & (tf.abs(light - ground) < _DARKER), tf.float32)[..., None]
    usual_hue = tf.reduce_sum(lit * hue, [0, 1]) / (tf.reduce_sum(lit) + 1)
    dark = free & (light < ground - _DARKER) & (tf.reduce_max(tf.abs(hue - usual_hue), axis=-1) < _SAME_HUE)

    parts = connected_components(dark, reach=0)
    rim = tf.pad(tf.zeros([side - 2 for side in _SHADOW_GRID]), [[1, 1], [1, 1]], constant_values=1)
    touching = dilate(objects * tf.cast(feet, tf.float32), 3)[..., 0]
    touches, leaves = (
        tf.gather(tf.math.unsorted_segment_max(cells, parts, tf.reduce_max(parts) + 1), parts) > 0.3
        for cells in (touching, rim)
    )
    return dilate(tf.cast(dark & touches & ~leaves, tf.float32)[..., None], 1)
