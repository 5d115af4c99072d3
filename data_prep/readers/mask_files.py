"""InstaGAN's masks: beside `trainA/7.png`, a file for each object, `trainA_seg/7_0.png`; or one for all, `7.png`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from data_prep.geometry import bounding_box
from data_prep.images import is_image
from data_prep.masks import foreground, has_instance_ids, read_mask
from data_prep.readers.align import align_record
from data_prep.records import Instance, Record
from editbase.errors import UserError


@dataclass(frozen=True, slots=True)
class MaskFile:
    """The object of a `number` in the file, or with None, all that it marks."""

    path: Path
    number: int | None

    def draw(self, height: int, width: int) -> np.ndarray:
        objects = _objects(self.path)
        return (objects > 0 if self.number is None else objects == self.number).astype(np.uint8)


def with_masks(records: Sequence[Record], folder: Path, name: str) -> list[Record]:
    """Each mask's box is the one around it. A photo with no file keeps its label alone."""
    stems, files = {record.path.stem for record in records}, defaultdict(list)
    for file in sorted(filter(is_image, folder.iterdir())):
        files[file.stem if file.stem in stems else file.stem.rpartition("_")[0]].append(file)
    return [_masked(record, files[record.path.stem], name) for record in records]


def _masked(record: Record, files: list[Path], name: str) -> Record:
    instances, sizes = [], set()
    for file in files:
        try:
            objects = _objects(file)
        except UserError as error:
            return replace(record, fault=str(error))
        sizes.add((objects.shape[0], objects.shape[1]))
        if file.stem == record.path.stem:
            numbers = np.unique(objects[objects > 0]).tolist()
            instances += [Instance(name, bounding_box(objects == n), MaskFile(file, n)) for n in numbers]
        elif objects.any():
            instances.append(Instance(name, bounding_box(objects > 0), MaskFile(file, None)))
    if len(sizes) > 1:
        return replace(record, fault=f"The masks of {record.path} differ in size.")
    return align_record(replace(record, instances=tuple(instances)), sizes.pop() if sizes else None)


def _objects(file: Path) -> np.ndarray:
    """An instance map: a mask's own ids if it has several, and else its connected components."""
    levels = read_mask(file)
    return levels if has_instance_ids(levels) else cv2.connectedComponents(foreground(levels).astype(np.uint8))[1]
