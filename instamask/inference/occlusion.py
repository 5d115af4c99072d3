"""What hides a part of an object: the things in front of it, and the photo's edge."""

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, image_size, mask_bounds, paste_mask, sample_window
from editcore.imageops.morphology import connected_components, dilate, instance_areas, instance_ids
from editcore.imageops.resize import shrink_mask, upsample_mask
from editcore.segment.boxes import box_area, box_iou, box_pixels, instance_boxes, intersection, widened
from editcore.segment.stage import ObjectStage, box_mask

_SCORE = 0.7
_SAME_BOX = 0.8  # the IoU at which a find is one of the chosen objects, and not worth cutting out
_GRID, _GAP = 160, 8  # cells along a window's side, and half the widest gap that a bar may leave
_SAME_COLOUR = 28.0
_CLOSE_UP, _LARGE = 0.45, 0.5  # of `edge_contacts`, and of the photo's shorter side


def edge_contacts(mask: Tensor) -> Tensor:
    """How far a boolean mask touches the photo's top, left, bottom and right, in shares of its own longer side."""
    (first, last), rim = mask_bounds(mask), tf.reduce_max(image_size(mask)) // 150 + 1
    strips = (mask[:rim], 0), (mask[:, :rim], 1), (mask[-rim:], 0), (mask[:, -rim:], 1)
    lengths = [tf.math.count_nonzero(tf.reduce_any(strip, axis), dtype=tf.float32) for strip, axis in strips]
    return tf.stack(lengths) / tf.cast(tf.reduce_max(last - first), tf.float32)


def without_close_ups(instances: Tensor) -> Tensor:
    """An instance map with -1 on its large objects of which the photo shows only a part.

    What touches one goes with it, as it is often a piece of the same animal.
    """

    def with_close_up(union: Tensor, number: Tensor) -> Tensor:
        first, last = mask_bounds(mask := instances == number)
        large = tf.reduce_max(last - first) / tf.reduce_min(image_size(mask)) > _LARGE
        return union | (mask & large & (tf.reduce_sum(edge_contacts(mask)) > _CLOSE_UP))

    close_ups = tf.foldl(with_close_up, instance_ids(instances), tf.zeros_like(instances, tf.bool))
    near = dilate(tf.cast(close_ups, tf.float32)[..., None], 2)[..., 0] > 0
    left = instance_ids(tf.where(near, instances, 0))
    return tf.foldl(lambda done, number: tf.where(instances == number, -1, done), left, instances)


def with_occluders(stage: ObjectStage, photo: Tensor, instances: Tensor) -> Tensor:
    """An instance map of the photo's size, with -1 on what stands in front of its objects."""
    ids = instance_ids(tf.nn.relu(instances))

    def marked() -> Tensor:
        boxes = instance_boxes(instances, ids)
        front = tf.foldl(
            lambda done, one: with_bars(done, photo, instances, *one),
            (ids, boxes),
            _objects_in_front(stage, photo, instances > 0, boxes),
        )
        return tf.where(front[..., 0] & (instances == 0), -1, instances)

    return tf.cond(tf.size(ids) > 0, marked, lambda: instances)


def _objects_in_front(stage: ObjectStage, photo: Tensor, chosen: Tensor, boxes: Tensor) -> Tensor:
    """[height, width, 1]: other objects of any class that reach into one of the `boxes`, and stand lower."""
    size, hull = image_size(photo), tf.concat([tf.reduce_min(boxes[:, :2], 0), tf.reduce_max(boxes[:, 2:], 0)], 0)
    patches = stage.patches(photo, *box_pixels(widened(hull, 0.6), size), tf.zeros([1, 1, 1], tf.bool))
    found = stage.detect(patches._replace(probabilities=patches.objectness[..., None]), size)
    others = found.boxes[:, None]
    shares = intersection(others, widened(boxes, 0.15)) / box_area(others)
    lower = others[..., 3] > boxes[:, 3] + 0.03 * (boxes[:, 3] - boxes[:, 1])
    in_front = tf.reduce_any(lower & (shares > 0) & (shares < 0.9), axis=1)
    found = found.where((found.scores > _SCORE) & in_front & tf.reduce_all(box_iou(others, boxes) < _SAME_BOX, axis=1))

    def add(front: Tensor, one: tuple[Tensor, Tensor]) -> Tensor:
        start, sides = box_pixels(one[0], size)
        mask = box_mask(one[1], sides)
        shared = tf.math.count_nonzero(mask & crop_window(chosen[..., None], start, sides))
        return paste_mask(front, mask & (4 * shared < tf.math.count_nonzero(mask)), start)

    logits = stage.cut_all(photo, found.boxes, found.cues)[0]
    return tf.foldl(add, (found.boxes, logits), tf.zeros_like(chosen)[..., None])


def with_bars(front: Tensor, photo: Tensor, instances: Tensor, number: Tensor, box: Tensor) -> Tensor:
    """`front` with any post or rail that cuts an object in two. It is followed past the object by its colour."""
    start, size = box_pixels(widened(box, 0.4), image_size(photo))
    mask = shrink_mask(sample_window(instances, start, size, 4 * _GRID)[..., None] == number, [_GRID] * 2)
    pieces = connected_components(mask[..., 0] > 0.5, reach=0)
    areas = instance_areas(pieces)
    pieces = tf.cast(tf.where(20 * tf.gather(areas, pieces) > tf.reduce_sum(areas), pieces, 0), tf.float32)[..., None]
    between = dilate(pieces, _GAP) > -dilate(-tf.where(pieces > 0, pieces, 1e6), _GAP)
    gap = (between & (-dilate(-dilate(tf.sign(pieces), _GAP), _GAP) > 0) & (mask < 0.1))[..., 0]

    def added() -> Tensor:
        colours = tf.image.resize(sample_window(photo, start, size, 4 * _GRID), [_GRID] * 2, "area")
        in_gap = tf.sort(tf.boolean_mask(colours, gap), axis=0)
        alike = tf.reduce_max(tf.abs(colours - in_gap[tf.shape(in_gap)[0] // 2]), axis=-1) < _SAME_COLOUR
        parts = connected_components(alike & (mask[..., 0] < 0.5), reach=0)
        touching = tf.math.unsorted_segment_max(tf.cast(gap, tf.int32), parts, tf.reduce_max(parts) + 1)
        bar = (parts > 0) & (tf.gather(touching, parts) > 0)
        beyond = tf.math.count_nonzero(bar & ~gap)  # a slip of the mask ends there, and the background is everywhere
        is_bar = (2 * beyond > tf.math.count_nonzero(gap)) & (5 * beyond < _GRID**2)
        return paste_mask(front, upsample_mask(1.5 * tf.cast((bar | gap) & is_bar, tf.float32)[..., None], size), start)

    return tf.cond(tf.reduce_any(gap), added, lambda: front)
