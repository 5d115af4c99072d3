"""From class maps and the box head's predictions to objects' boxes, across the tiles of a photo.

Patches that predict the same box lie on the same object. So each patch takes the means of those that agree with it:
their box, and their classes' probabilities. That carries a class from the part that the map marks to the whole.
"""

from typing import NamedTuple

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from editcore.imageops.crops import roi_align
from editcore.segment.boxes import box_area, box_iou, intersection, relative_to, widened
from editcore.segment.tiles import window_boxes

LEAST_SCORE = 0.1
CUE_SIDE = 28
_AGREEMENT = 0.6  # the IoU from which two patches' boxes count as one
_WIDENING = 0.02  # of a box's sides, at each edge: a mask cannot reach past its box
_MAX_CANDIDATES, MAX_OBJECTS = 1500, 200
_SAME_BOX, _SAME_CLASS, _INSIDE = 0.8, 0.5, 0.75  # overlaps from which the weaker of two is a duplicate or a part
_WHOLE = 0.3  # the least `wholeness` of a box that may stand inside another of its class
_CLAIMED = 0.2  # a whole's class map times its patches' agreement, on average over a part's box
_NEAR_EDGE = 1.5  # in patches: a box this near to where a tile was cut from the photo may go on beyond
_FEW_PATCHES = 16  # a smaller box in a tile must be surer, as a photo's tiles are many chances to be wrong
_COMPANY = 0.4  # how much a sure object raises the scores of the others of its class
_LEAST_OBJECTNESS = 0.05


class Patches(NamedTuple):
    """What each patch of each tile says. All but `windows` are float32 [tiles, side, side, ...]."""

    windows: Tensor
    """int32 [tiles, 2, 2]: each tile's first point, and its size."""
    probabilities: Tensor
    """Of each class."""
    boxes: Tensor
    """x0, y0, x1, y1 as shares of the tile's sides."""
    quality: Tensor
    """The IoU that it expects of its box."""
    objectness: Tensor


class Detections(NamedTuple):
    boxes: Tensor
    """[count, 4] on the photo's pixels."""
    labels: Tensor
    scores: Tensor
    cues: Tensor
    """[count, CUE_SIDE, CUE_SIDE, 2] over each box: its class's map, and the IoU of the patches' boxes with it."""

    @classmethod
    def none(cls) -> Detections:
        return cls(tf.zeros([0, 4]), tf.zeros([0], tf.int32), tf.zeros([0]), tf.zeros([0, CUE_SIDE, CUE_SIDE, 2]))

    def where(self, chosen: Tensor) -> Detections:
        return Detections(*(tf.boolean_mask(part, chosen) for part in self))


PATCHES = Patches(
    tf.TensorSpec([None, 2, 2], tf.int32),
    *(tf.TensorSpec([None, None, None, *more]) for more in ([None], [4], [], [])),
)


class _Votes(NamedTuple):
    """Each patch's, [tiles × patches, ...]."""

    boxes: Tensor
    """As shares of the tile's sides."""
    labels: Tensor
    scores: Tensor
    wholeness: Tensor
    """From 0 to 1: how far the box is that of one whole object, seen well. Parts and blends of two are low."""


def detect(patches: Patches, size: Tensor) -> Detections:
    """The objects of a photo of `size` that score over `LEAST_SCORE`, the best seen first."""
    votes = _vote(patches, size)
    ranks = tf.where(votes.scores > LEAST_SCORE, votes.scores * votes.wholeness, 0.0)
    best = tf.math.top_k(ranks, tf.minimum(tf.math.count_nonzero(ranks, dtype=tf.int32), _MAX_CANDIDATES))
    own = _Votes(*(tf.gather(part, best.indices) for part in votes))
    boxes = _in_photo(patches, own.boxes, best.indices)

    iou, same_class = box_iou(boxes[:, None], boxes), own.labels[:, None] == own.labels
    inside = intersection(boxes[:, None], boxes) > _INSIDE * box_area(boxes)[:, None]
    part_or_blend = (inside | tf.transpose(inside)) & (own.wholeness[:, None] < _WHOLE)
    duplicate = (iou > _SAME_BOX) | (same_class & ((iou > _SAME_CLASS) | part_or_blend))
    kept = tf.image.non_max_suppression_overlaps(tf.cast(duplicate, tf.float32), best.values, MAX_OBJECTS, 0.5)
    found = _detections(patches, votes, tf.gather(best.indices, kept), size)
    found = found.where(~_is_part(found))
    surest = tf.math.unsorted_segment_max(found.scores, found.labels, tf.shape(patches.probabilities)[3])
    return found._replace(scores=found.scores ** (1 - _COMPANY * tf.gather(surest, found.labels)))


def detect_at(patches: Patches, size: Tensor, point: Tensor) -> Detections:
    """Of any class or none: what each tile that sees an object at a `point` (x, y) says of it, the best seen first."""
    patches = patches._replace(probabilities=patches.objectness[..., None])
    votes, side, corners = _vote(patches, size), tf.shape(patches.boxes)[1], window_boxes(patches.windows)
    places = (point - corners[:, :2]) / (corners[:, 2:] - corners[:, :2])
    cells = tf.clip_by_value(tf.cast(places * tf.cast(side, tf.float32), tf.int32), 0, side - 1)
    numbers = (tf.range(tf.shape(cells)[0]) * side + cells[:, 1]) * side + cells[:, 0]
    on_object = tf.gather(tf.reshape(patches.objectness, [-1]), numbers) > _LEAST_OBJECTNESS
    numbers = tf.boolean_mask(numbers, on_object & tf.reduce_all((places >= 0) & (places < 1), axis=1))
    order = tf.argsort(-tf.gather(votes.scores * votes.wholeness, numbers))
    return _detections(patches, votes, tf.gather(numbers, order), size)


def _is_part(found: Detections) -> Tensor:
    """Which are a hand or the like: in a surer object of their class, on patches that predict that object's box."""
    places = relative_to(found.boxes[:, None], found.boxes) * CUE_SIDE
    cells = tf.range(CUE_SIDE, dtype=tf.float32)
    across, down = (
        tf.nn.relu(tf.minimum(places[..., axis + 2, None], cells + 1) - tf.maximum(places[..., axis, None], cells))
        for axis in (0, 1)
    )
    claimed = tf.einsum("pwy,wyx,pwx->pw", down, found.cues[..., 0] * found.cues[..., 1], across) / box_area(places)
    lesser = (found.scores[:, None] < found.scores) & (2 * box_area(places) < CUE_SIDE**2)
    return tf.reduce_any(lesser & (found.labels[:, None] == found.labels) & (claimed > _CLAIMED), axis=1)


def _vote(patches: Patches, size: Tensor) -> _Votes:
    tiles, side, _, classes = tf.unstack(tf.shape(patches.probabilities))
    probabilities, boxes, quality, objectness = (
        tf.reshape(maps, [tiles, side**2, width]) for maps, width in zip(patches[1:], (classes, 4, 1, 1), strict=True)
    )
    boxes = tf.clip_by_value(boxes, 0, 1)
    weights = tf.maximum(objectness, tf.reduce_max(probabilities, axis=-1, keepdims=True)) + 1e-4
    ballots = weights * tf.concat([boxes, tf.ones_like(quality), quality, probabilities**2], axis=-1)

    def count(tile: tuple[Tensor, Tensor]) -> Tensor:
        return tf.matmul(tf.cast(box_iou(tile[0][:, None], tile[0]) > _AGREEMENT, tf.float32), tile[1])

    sums = tf.reshape(tf.map_fn(count, (boxes, ballots), fn_output_signature=tf.float32), [-1, 6 + classes])
    support = sums[:, 4] + 1e-9
    boxes, quality, probabilities = sums[:, :4] / support[:, None], sums[:, 5] / support, sums[:, 6:] / support[:, None]
    cells = tf.cast(side**2, tf.float32) * box_area(boxes)
    filled = tf.minimum(3 * support / tf.maximum(cells, 1), 1.0)

    corners = tf.repeat(window_boxes(patches.windows), side**2, axis=0)
    inner_edge = tf.concat([corners[:, :2] > 0, corners[:, 2:] < tf.cast(size[::-1], tf.float32)], axis=1)
    at_edge = tf.concat([boxes[:, :2], 1 - boxes[:, 2:]], axis=1) < _NEAR_EDGE / tf.cast(side, tf.float32)
    wholeness = quality * filled * tf.where(tf.reduce_any(inner_edge & at_edge, axis=1), _WHOLE, 1.0)
    scores = tf.sqrt(tf.reduce_max(probabilities, axis=1) * filled)
    scores = tf.where(tf.reduce_any(inner_edge, axis=1) & (cells < _FEW_PATCHES), scores**2, scores)
    return _Votes(boxes, tf.argmax(probabilities, axis=1, output_type=tf.int32), scores, wholeness)


def _detections(patches: Patches, votes: _Votes, numbers: Tensor, size: Tensor) -> Detections:
    """Those of some patches."""
    boxes, labels, scores, _ = (tf.gather(part, numbers) for part in votes)
    tiles = numbers // tf.shape(patches.boxes)[1] ** 2
    class_maps = tf.gather_nd(tf.transpose(patches.probabilities, [0, 3, 1, 2]), tf.stack([tiles, labels], axis=1))
    agreement = box_iou(tf.clip_by_value(tf.gather(patches.boxes, tiles), 0, 1), boxes[:, None, None])
    boxes = tf.clip_by_value(widened(boxes, _WIDENING), 0, 1)
    cues = roi_align(tf.stack([class_maps, agreement], axis=-1), boxes, CUE_SIDE)
    pixels = pixel_windows(_in_photo(patches, boxes, numbers), tf.cast(size, tf.float32), keras.ops)
    found = Detections(pixels, labels, scores, cues)
    return found.where(box_area(pixels) > 0)


def _in_photo(patches: Patches, boxes: Tensor, numbers: Tensor) -> Tensor:
    corners = tf.gather(window_boxes(patches.windows), numbers // tf.shape(patches.boxes)[1] ** 2)
    return tf.tile(corners[:, :2], [1, 2]) + boxes * tf.tile(corners[:, 2:] - corners[:, :2], [1, 2])
