"""Splitting what touches: a flock's one mask becomes a mask for each animal."""

from functools import partial

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, image_size, mask_bounds, paste, roi_align
from editcore.imageops.resize import resize_nearest, shrink_mask, upsample_mask
from editcore.nn.graphs import PHOTO, InferenceFunction
from editcore.segment.boxes import relative_to
from editcore.segment.stage import ObjectStage
from editcore.segment.tiles import window_boxes

_CONTEXT = 1.5  # a window's side over its mask's longer side
_SMALLEST = 24  # pixels along a mask's longer side; less is one object
_GRID = 192
_SCORE = 0.75
_OWN = 0.6  # the share of an object's mask that must lie in no larger one's, or it is a part of that
_EXPLAINED = 0.65  # the share of the mask that the objects must cover, or it stays as it is


def splitter(stage: ObjectStage) -> InferenceFunction:
    """`split_instances`, traced once."""
    maps = [tf.TensorSpec(shape, tf.int32) for shape in ([None, None], [None])]
    return InferenceFunction(partial(split_instances, stage), [PHOTO, *maps, tf.TensorSpec([], tf.bool)], stage.closure)


def split_instances(stage: ObjectStage, photo: Tensor, instances: Tensor, ids: Tensor, recut: Tensor) -> Tensor:
    """An int32 instance map [height, width] in which each of `ids` has given way to the objects in it, with new ids.

    They share out its pixels. If `recut`, they get their own outlines instead, and that holds for a single one too.
    """

    def split(done: Tensor, number: Tensor) -> Tensor:
        first, last = mask_bounds(instances == number)
        length = tf.reduce_max(last - first)
        size = tf.minimum(tf.cast(_CONTEXT * tf.cast(length, tf.float32), tf.int32), image_size(photo))
        start = tf.clip_by_value((first + last - size) // 2, 0, image_size(photo) - size)

        def in_window() -> Tensor:
            mask, old = crop_window(instances[..., None], start, size) == number, crop_window(done, start, size)
            fewest = 2 - tf.cast(recut, tf.int32)
            claims, explained = _claims(stage, photo, start, mask, fewest)

            def renumbered() -> Tensor:
                owners = resize_nearest(tf.argmax(claims, axis=0, output_type=tf.int32)[..., 0], size)[..., None]
                outlines = upsample_mask(tf.reduce_max(claims, axis=0) + 0.5, size) & ((old == 0) | mask)
                new = tf.where(
                    tf.where(recut, outlines, mask), tf.reduce_max(done) + 1 + owners, tf.where(mask, 0, old)
                )
                return paste(done, new, start)

            enough = tf.shape(claims)[0] >= fewest
            return tf.cond(enough & (explained > _EXPLAINED), renumbered, lambda: done)

        return tf.cond(length >= _SMALLEST, in_window, lambda: done)

    return tf.foldl(split, ids, instances[..., None], parallel_iterations=1)[..., 0]


def _claims(stage: ObjectStage, photo: Tensor, start: Tensor, mask: Tensor, fewest: Tensor) -> tuple[Tensor, Tensor]:
    """The logits [objects, grid, grid, 1] of the objects under a window's `mask`, and the share of it that they cover.

    Outside its box, an object's logits fall with the distance, so that every cell has a nearest object. With under
    `fewest` boxes there are none, which spares Deep GrabCut's pass.
    """
    found = stage.detect(stage.patches(photo, start, image_size(mask), mask), image_size(photo))
    sure = found.scores > _SCORE
    found = found.where(sure & (tf.math.count_nonzero(sure, dtype=tf.int32) >= fewest))
    logits = stage.cut_all(photo, found.boxes, found.cues)[0]
    whole = window_boxes(tf.stack([start, image_size(mask)])[None])
    (first, last), window = tf.split(relative_to(found.boxes, whole), 2, axis=1), relative_to(whole, found.boxes)
    cells = (tf.cast(tf.where(tf.ones([_GRID, _GRID], tf.bool)), tf.float32)[:, ::-1] + 0.5) / _GRID
    beyond = tf.reduce_max(tf.maximum(first[:, None] - cells, cells - last[:, None]), axis=-1)
    beyond = tf.reshape(beyond, [-1, _GRID, _GRID, 1])
    claims = tf.where(beyond > 0, -20 - beyond, tf.maximum(roi_align(logits, window, _GRID), -20))

    def cells_in(marks: Tensor) -> Tensor:
        return tf.reduce_sum(tf.cast(marks, tf.float32), axis=[-3, -2, -1])

    covered, marked = claims > 0, shrink_mask(mask, [_GRID, _GRID]) > 0.5
    larger = cells_in(covered)[:, None] < cells_in(covered)
    taken = tf.tensordot(tf.cast(larger, tf.float32), tf.cast(covered, tf.float32), 1) > 0
    claims = tf.boolean_mask(claims, cells_in(covered & ~taken) > _OWN * cells_in(covered))
    return claims, cells_in(marked & tf.reduce_any(claims > 0, axis=0)) / tf.maximum(cells_in(marked), 1)
