"""What a person carries or rides, which goes with them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.classes import spelled_as
from editcore.segment.boxes import box_area, intersection
from editcore.segment.detect import Detections

_CARRIED = (
    *("backpack", "handbag", "suitcase", "umbrella", "tie", "cell phone", "frisbee", "tennis racket"),
    *("baseball bat", "baseball glove", "skis", "snowboard", "skateboard", "surfboard"),
)
_HELD = ("bottle", "cup", "wine glass", "book", "remote", "teddy bear", "sports ball", "kite")
"""These also stand about, so they must lie within the person's box."""
_RIDDEN = ("bicycle", "motorcycle", "horse", "elephant")
_LEAST_SHARE = 0.8  # of the threshold: beside a person, less evidence will do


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
