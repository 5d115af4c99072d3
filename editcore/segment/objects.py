"""Objects as users see them: pointing at them, keeping some, and drawing them. Nothing here imports TensorFlow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from data_prep.geometry import Window, area, crop_padded, longer_side, pixel_windows
from data_prep.records import Box
from editbase.errors import UserError

Point = tuple[float, float]
"""x and y in pixels."""
SAME_BOX = 0.6
"""The IoU from which two boxes are of one object."""
_SLACK = 0.02  # of an object's longer side: a point this near is on it
_DOUBTFUL = 0.7  # of another's score
_GOES, _STAYS = (255, 0, 110), (0, 200, 120)


@dataclass(frozen=True, eq=False)
class Object:
    """One thing in a photo. Its mask is cut when it is first asked for."""

    label: str | None
    """None for a thing of no known class."""
    score: float
    box: Window
    """x0, y0, x1, y1 in pixels. The mask lies inside it."""
    photo_size: tuple[int, int] = field(repr=False)
    crop: Callable[[], np.ndarray] = field(repr=False)
    """Gives the boolean mask of the box."""

    @property
    def mask(self) -> np.ndarray:
        """uint8 [height, width], 255 on the object."""
        return union_of([self], self.photo_size).view(np.uint8) * np.uint8(255)

    @property
    def region(self) -> tuple[slice, slice]:
        return np.s_[self.box[1] : self.box[3], self.box[0] : self.box[2]]

    def covers(self, point: Point, *, nearly: bool = False) -> bool:
        slack = nearly * (2 + int(_SLACK * longer_side(self.box)))
        x, y = int(point[0]) - self.box[0], int(point[1]) - self.box[1]
        if not (-slack <= x < self.box[2] - self.box[0] + slack and -slack <= y < self.box[3] - self.box[1] + slack):
            return False
        return bool(self.crop()[max(y - slack, 0) : y + slack + 1, max(x - slack, 0) : x + slack + 1].any())

    def is_like(self, other: Object) -> bool:
        """Whether they have much the same box and no two labels, and so are one object, found in two ways."""
        return len({self.label, other.label} - {None}) < 2 and iou_of_boxes(self.box, other.box) > SAME_BOX

    def is_part_of(self, other: Object) -> bool:
        """Whether it may be the other's hand or camera, found apart: much in its mask, or doubtful and in its box."""
        if self.label != other.label or not shared_area(self.box, other.box) or area(self.box) > area(other.box):
            return False
        if self.score < _DOUBTFUL * other.score and shared_area(self.box, other.box) > 0.7 * area(self.box):
            return True
        (x0, y0, x1, y1), (left, top) = self.box, other.box[:2]
        theirs = crop_padded(other.crop().view(np.uint8), (x0 - left, y0 - top, x1 - left, y1 - top))
        return bool(3 * np.count_nonzero(theirs[self.crop()]) > np.count_nonzero(self.crop()))

    def outline(self) -> list[np.ndarray]:
        """The polygons around its pieces and their holes, each [points, 2] of x and y."""
        mask = self.crop().astype(np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=self.box[:2])[0]
        return [cv2.approxPolyDP(one, longer_side(self.box) / 800, closed=True)[:, 0] for one in contours]

    def report(self) -> dict[str, Any]:
        return {"label": self.label, "score": round(self.score, 3), "box": list(self.box)}


Keep = str | Point | Box | Object
"""What to spare: "main" for the largest object, a point on one, a box around one, or itself."""


def union_of(objects: Sequence[Object], size: tuple[int, int]) -> np.ndarray:
    mask = np.zeros(size, bool)
    for one in objects:
        mask[one.region] |= one.crop()
    return mask


def is_mostly_in(one: Object, mask: np.ndarray) -> bool:
    inside = mask[one.region] > 0
    return bool(inside.any() and 2 * np.count_nonzero(inside & one.crop()) >= np.count_nonzero(one.crop()))


def shared_area(first: Box, second: Box) -> float:
    (x0, y0), (x1, y1) = np.maximum(first[:2], second[:2]), np.minimum(first[2:], second[2:])
    return float(max(x1 - x0, 0) * max(y1 - y0, 0))


def iou_of_boxes(first: Box, second: Box) -> float:
    shared = shared_area(first, second)
    return shared / (area(first) + area(second) - shared)


def checked_point(point: Point, height: int, width: int) -> Point:
    if np.shape(point) != (2,) or not (0 <= point[0] < width and 0 <= point[1] < height):
        raise UserError(f"The point {spelled(point)} lies outside the photo, which is {width} wide and {height} high.")
    return point


def checked_box(box: Box, height: int, width: int) -> Box:
    if np.shape(box) != (4,) or not np.isfinite(box).all() or box[2] <= box[0] or box[3] <= box[1]:
        raise UserError(f"A box is (x0, y0, x1, y1) with x0 < x1 and y0 < y1, not {box}.")
    if not pixel_windows(np.array(box, float), np.array([height, width])).any():
        raise UserError(f"The box {tuple(box)} lies outside the photo, which is {width} wide and {height} high.")
    return box


def spelled(place: Sequence[float]) -> str:
    """As on the command line."""
    return ",".join(f"{value:g}" for value in place)


def smallest_at(objects: Sequence[Object], point: Point) -> Object | None:
    """The smallest that covers a point, or else the smallest that nearly does."""
    ordered = sorted(objects, key=lambda one: area(one.box))
    return next((one for nearly in (False, True) for one in ordered if one.covers(point, nearly=nearly)), None)


def matching(keep: Keep, objects: Sequence[Object], size: tuple[int, int]) -> list[Object]:
    """Those that a `keep` means. A box that fits none of them means all that it holds, or the one that it is on."""
    if isinstance(keep, Object):
        return [keep]
    if isinstance(keep, str) and keep == "main":
        return sorted(objects, key=lambda one: np.count_nonzero(one.crop()))[-1:]
    place: Any = keep
    if np.shape(place) == (2,):
        return [one] if (one := smallest_at(objects, checked_point(place, *size))) else []
    if np.shape(place) != (4,):
        raise UserError(f'What to keep is "main", a point (x, y), a box (x0, y0, x1, y1) or an object, not {keep!r}.')
    box = checked_box(place, *size)
    if fitting := [one for one in objects if iou_of_boxes(one.box, box) > 0.5]:
        return [max(fitting, key=lambda one: iou_of_boxes(one.box, box))]
    held = [one for one in objects if shared_area(one.box, box) > 0.7 * area(one.box)]
    middle = smallest_at(objects, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)) if not held else None
    return [middle] if middle and shared_area(middle.box, box) > 0.7 * area(box) else held


def nothing_to_keep(keep: Keep) -> UserError:
    where = (
        "to call the main one" if isinstance(keep, str | Object) else f"at {spelled(keep)} that the edit would touch"
    )
    return UserError(f"There is no object {where}, so nothing was edited. --preview shows what is found.")


def nothing_at(point: Point) -> UserError:
    return UserError(f"There is no object at {spelled(point)}: point at its middle, or give a --box or a --mask.")


def preview(image: np.ndarray, hole: np.ndarray, objects: Sequence[Object], kept: Sequence[Object]) -> np.ndarray:
    """A copy of `image` with the boolean `hole` tinted, `objects` boxed and numbered from 1, and `kept` outlined."""
    picture, pen = image.copy(), max(round(max(image.shape[:2]) / 700), 1)
    picture[hole] = picture[hole] // 2 + np.array(_GOES, np.uint8) // 2
    for one in kept:
        cv2.polylines(picture, one.outline(), isClosed=True, color=_STAYS, thickness=2 * pen)
    for one in objects:
        cv2.rectangle(picture, one.box[:2], one.box[2:], _GOES, pen)
    for number, one in enumerate(objects, start=1):
        (width, height), _ = cv2.getTextSize(str(number), cv2.FONT_HERSHEY_SIMPLEX, 0.5 * pen, pen)
        x, y = one.box[0], max(one.box[1], height + 4 * pen)
        cv2.rectangle(picture, (x, y - height - 4 * pen), (x + width + 4 * pen, y), _GOES, cv2.FILLED)
        cv2.putText(
            picture, str(number), (x + 2 * pen, y - 2 * pen), cv2.FONT_HERSHEY_SIMPLEX, 0.5 * pen, (255,) * 3, pen
        )
    return picture
