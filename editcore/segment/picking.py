"""`Object`s from the object stage: those that a search found, the one at a click, and the one in a box."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from data_prep.records import Box
from editbase.errors import UserError
from editcore.segment.detect import Detections, Patches
from editcore.segment.objects import (
    SAME_BOX,
    Object,
    Point,
    checked_box,
    checked_point,
    iou_of_boxes,
    smallest_at,
    spelled,
)
from editcore.segment.stage import NO_CUES, ObjectStage, box_mask


@dataclass(frozen=True, eq=False)
class CutObject(Object):
    logits: Callable[[], tuple[Tensor, Tensor]] = field(repr=False)
    """Gives what `ObjectStage.cut` does."""


class Picker:
    """For one uint8 `photo` [height, width, 3]."""

    def __init__(self, stage: ObjectStage, photo: Tensor) -> None:
        self._stage, self._photo, self.size = stage, photo, (photo.shape[0], photo.shape[1])

    def found(self, detections: Detections, names: Sequence[str | None]) -> list[CutObject]:
        rows = zip(*(part.numpy() for part in detections), strict=True)
        return [self._object(names[label], float(score), box, cues) for box, label, score, cues in rows]

    def at(self, point: Point, patches: Patches, known: Sequence[CutObject]) -> Object | None:
        """The object at a point: one of those `known` if it is that. Mostly this takes one cut."""
        checked_point(point, *self.size)
        middle = np.floor(point, dtype=np.float32) + np.float32(0.5)
        for guess in self.found(self._stage.detect_at(patches, self.size, middle), [None]):
            same = max(known, key=lambda one: iou_of_boxes(one.box, guess.box), default=guess)
            if (one := same if same.is_like(guess) else guess).covers(point, nearly=True):
                return one
        return smallest_at(known, point)

    def in_box(self, box: Box, known: Sequence[Object] = ()) -> CutObject:
        """It takes the label of a `known` object with much the same box."""
        checked_box(box, *self.size)
        label = next((one.label for one in known if iou_of_boxes(one.box, box) > SAME_BOX), None)
        if not (one := self._object(label, 1.0, np.array(box, np.float32), NO_CUES)).crop().any():
            raise UserError(f"There is no object in the box {spelled(box)}: to fill an area, give a mask of it.")
        return one

    def _object(self, label: str | None, score: float, box: np.ndarray, cues: Tensor) -> CutObject:
        x0, y0, x1, y1 = pixel_windows(box, np.array(self.size, np.float32)).astype(int).tolist()
        stage, photo = self._stage, self._photo
        logits = cache(lambda: stage.cut(photo, tf.constant([x0, y0, x1, y1], tf.float32), cues))
        crop = cache(lambda: box_mask(logits()[0], tf.constant([y1 - y0, x1 - x0]))[..., 0].numpy())
        return CutObject(label, score, (x0, y0, x1, y1), self.size, crop, logits)
