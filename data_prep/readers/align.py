"""Annotations onto the photo as it is shown, whatever size and rotation it had when they were drawn."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from data_prep.images import Header, apply_orientation, read_header, same_shape
from data_prep.records import Box, Instance, Record, Segmentation
from editbase.errors import UserError

Size = tuple[int, int]
"""Height and width."""

EMPTY_BOX = "Photos with a box that has no area inside them, of which only the label is read"


@dataclass(frozen=True, slots=True)
class AlignedSegmentation:
    segmentation: Segmentation
    size: Size
    orientation: int

    def draw(self, height: int, width: int) -> np.ndarray:
        drawn = apply_orientation(self.segmentation.draw(*self.size), self.orientation)
        return cv2.resize(drawn, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def align_record(record: Record, stated: Size | None) -> Record:
    """`stated` is the size that the annotations give for the photo. Boxes are also cut off at the photo's edge."""
    if not record.instances:
        return record
    try:
        header = read_header(record.path)
    except UserError:
        return record  # the checks name it
    size = stated if stated and min(stated) > 0 else header.size
    if (orientation := orientation_between(size, header)) is None:
        fault = f"is {header.size[1]}×{header.size[0]}, but was annotated as {size[1]}×{size[0]}, another shape"
        return replace(record, fault=f"{record.path} {fault}.")
    moved = [_moved(instance, size, orientation, header.size) for instance in record.instances]
    return replace(record, instances=tuple(filter(None, moved)), notes=record.notes + (EMPTY_BOX,) * (not all(moved)))


def orientation_between(size: Size, header: Header) -> int | None:
    """The EXIF orientation that gives something of `size` the photo's shape: 1 if it has it, and None if none does.

    Tools that ignore EXIF annotate a photo lying on its side, and that shows in the size that they state.
    """
    if same_shape(size, header.size):
        return 1
    return header.orientation if header.orientation > 4 and same_shape(size[::-1], header.size) else None


def _moved(instance: Instance, size: Size, orientation: int, shown: Size) -> Instance | None:
    box, segmentation = instance.box, instance.segmentation
    if size != shown or orientation != 1:
        box, segmentation = (
            _turned(box, size, orientation, shown),
            segmentation and AlignedSegmentation(segmentation, size, orientation),
        )
    inside = max(box[0], 0), max(box[1], 0), min(box[2], shown[1]), min(box[3], shown[0])
    if inside[0] >= inside[2] or inside[1] >= inside[3]:
        return None
    return (
        instance
        if (inside, segmentation) == (instance.box, instance.segmentation)
        else replace(instance, box=inside, segmentation=segmentation)
    )


def _turned(box: Box, size: Size, orientation: int, shown: Size) -> Box:
    corners = np.reshape(box, (2, 2)) / size[::-1]
    if orientation > 4:
        corners = corners[:, ::-1]
    corners = np.where([orientation in (6, 7), orientation in (7, 8)], 1 - corners, corners)
    x0, y0, x1, y1 = (np.sort(corners, axis=0) * shown[::-1]).ravel().tolist()
    return x0, y0, x1, y1
