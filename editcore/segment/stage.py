"""The object stage, which both editors share: the box head, and Deep GrabCut on the boxes that it finds.

Whatever names a thing only says where to look. This turns that into whole objects, each with a box and a tight mask.
"""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from editcore.checkpoint import load_network
from editcore.imageops.crops import crop_window, image_size, paste_mask, roi_align
from editcore.imageops.pixels import network_input
from editcore.imageops.resize import shrink_mask, size_within, upsample_mask
from editcore.nn.backbones import Dino
from editcore.nn.graphs import PHOTO, PURE, SIZE, Closure, InferenceFunction
from editcore.segment.boxes import box_pixels, relative_to, widened
from editcore.segment.boxhead.config import SHIPPED_BOX_HEAD, BoxHeadConfig
from editcore.segment.boxhead.network import BoxHead
from editcore.segment.detect import CUE_SIDE, PATCHES, Patches, detect, detect_at
from editcore.segment.grabcut.config import SHIPPED_GRABCUT
from editcore.segment.grabcut.inference import MASK_SIDE, DeepGrabCut
from editcore.segment.tiles import window_boxes

BOXES, MASKS = tf.TensorSpec([None, 4]), tf.TensorSpec([None, MASK_SIDE, MASK_SIDE, 1])
NO_MASKS = np.zeros([0, MASK_SIDE, MASK_SIDE, 1], np.float32)
NO_CUES = np.full([CUE_SIDE, CUE_SIDE, 2], 0.5, np.float32)
"""For a box that the user drew."""
_CLASS_CUE, _BOX_CUE = 4.0, 2.0  # the cues' weights beside Deep GrabCut's logits
_LOOSER, _HOLE_WIDENING = 3.0, 0.1  # a box often clips a hand or a foot
_CANVAS = 1024


class ObjectStage:
    """Its methods run eagerly, and in a graph. Photos are uint8 [height, width, 3]."""

    def __init__(self, grabcut: DeepGrabCut | None = None, box_head: Path = SHIPPED_BOX_HEAD) -> None:
        self._head, config = load_network(box_head, BoxHeadConfig, BoxHead)
        self._grabcut, self._backbone = grabcut or DeepGrabCut(SHIPPED_GRABCUT), Dino(config.blocks, shared=True)
        self.size, self.blocks, self.side = config.size, config.blocks, config.size // Dino.PATCH
        self.closure = Closure(config, [self._head, self._backbone]) + self._grabcut.closure
        self.look = InferenceFunction(self._look, [PHOTO], self.closure)
        self.cut_all = InferenceFunction(self._cut_all, [PHOTO, BOXES, tf.TensorSpec([None, *NO_CUES.shape])])
        self.detect = InferenceFunction(detect, [PATCHES, SIZE], PURE)
        self.detect_at = InferenceFunction(detect_at, [PATCHES, SIZE, tf.TensorSpec([2])], PURE)

    def boxes(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """A tile's boxes, quality and objectness, as in `Patches`, from DINO's maps at `size` and `blocks`."""
        boxes, quality, objectness = self._head(features)
        return boxes[0], tf.sigmoid(quality[0]), tf.sigmoid(objectness[0])

    def patches(self, photo: Tensor, start: Tensor, size: Tensor, where: Tensor) -> Patches:
        """Of one window, whose class map is the boolean mask `where` [rows, columns, 1] over it."""
        maps = shrink_mask(where, [self.side] * 2), *self.look(crop_window(photo, start, size))
        return Patches(tf.stack([start, size])[None], *(part[None] for part in maps))

    def cut(self, photo: Tensor, box: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [MASK_SIDE, MASK_SIDE, 1]: of the object over its box, and of all that must go over its hole's box."""
        both = tf.stack([box, hole_boxes(box, image_size(photo))])
        own, wider = tf.unstack(self._grabcut.logits(photo, *box_pixels(box, image_size(photo)), both))
        cues = roi_align(tf.stack([cues - 0.5] * 2), relative_to(both, box), MASK_SIDE)
        own += _CLASS_CUE * cues[0, ..., :1] + _BOX_CUE * cues[0, ..., 1:]
        return own, wider + _LOOSER + _CLASS_CUE * tf.nn.relu(cues[1, ..., :1])

    def _cut_all(self, photo: Tensor, boxes: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        both = (tf.TensorSpec(MASKS.shape[1:]),) * 2
        return tf.map_fn(
            lambda one: self.cut(photo, *one), (boxes, cues), fn_output_signature=both, parallel_iterations=2
        )

    def _look(self, window: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.boxes(self._backbone(network_input(window, self.size)))


def hole_boxes(boxes: Tensor, size: Tensor) -> Tensor:
    """How far the holes of objects with these boxes may reach, in a photo of `size`."""
    return pixel_windows(widened(boxes, _HOLE_WIDENING), tf.cast(size, tf.float32), keras.ops)


def box_mask(logits: Tensor, size: Tensor) -> Tensor:
    """Logits over a box, as the boolean mask [*size, 1] of its pixels."""
    return upsample_mask(logits + 0.5, size)


def _draw(boxes: Tensor, logits: Tensor, size: Tensor) -> Tensor:
    """Objects' masks as one boolean mask of `size`."""

    def add(mask: Tensor, one: tuple[Tensor, Tensor]) -> Tensor:
        start, sides = box_pixels(one[0], size)
        return paste_mask(mask, box_mask(one[1], sides), start)

    blank = tf.ensure_shape(tf.zeros(size, tf.bool), [None, None])[..., None]
    return tf.foldl(add, (boxes, logits), blank, parallel_iterations=1)[..., 0]


draw_masks = InferenceFunction(_draw, [BOXES, MASKS, SIZE], PURE)


def coverage(windows: Tensor, side: int, boxes: Tensor, logits: Tensor, size: Tensor) -> Tensor:
    """[tiles, side, side]: the share of each patch that the masks of some objects cover, in a photo of `size`."""
    small, sides = size_within(size, _CANVAS), tf.cast(size[::-1], tf.float32)
    mask = draw_masks(boxes * tf.tile(tf.cast(small[::-1], tf.float32) / sides, [2]), logits, small)
    return patch_shares(windows, side, tf.cast(mask, tf.float32)[..., None], size)


def patch_shares(windows: Tensor, side: int, mask: Tensor, size: Tensor) -> Tensor:
    """The same for a float `mask` [rows, columns, 1] over the photo."""
    tiles = window_boxes(windows) / tf.tile(tf.cast(size[::-1], tf.float32), [2])
    samples = tf.map_fn(lambda tile: roi_align(mask[None], tile[None], 4 * side)[0], tiles)
    return tf.nn.avg_pool2d(samples, 4, 4, "VALID")[..., 0]
