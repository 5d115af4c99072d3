"""What every way to get masks has in common."""

from collections.abc import Sequence

import numpy as np

from data_prep.errors import UserError
from data_prep.geometry import Window, area, pixel_window
from data_prep.records import Instance, Record


class MaskSource:
    """Subclasses give `mask`, for one object. The product works on object maps, which hold all of a photo's."""

    needs = "boxes"

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        """A boolean mask, and the part of the photo that it covers."""
        raise NotImplementedError

    def covers(self, instances: Sequence[Instance]) -> bool:
        """Whether these annotations are enough to make masks from."""
        return bool(instances)

    def usable(self, records: Sequence[Record], name: str) -> list[Record]:
        """Those of `records` with enough annotation of the class `name`. There must be some."""
        if not (usable := [record for record in records if self.covers(record.objects(name))]):
            raise UserError(
                f"This supervision needs {self.needs}, and none of the {len(records)} photos of {name} has any."
            )
        return usable

    def object_map(self, photo: np.ndarray, instances: Sequence[Instance]) -> np.ndarray:
        """uint16: 0 on the background, and n + 1 on `instances[n]`. Where two overlap, the smaller box wins."""
        objects = np.zeros(photo.shape[:2], np.uint16)
        for number, instance in sorted(enumerate(instances, start=1), key=lambda pair: -area(pair[1].box)):
            if area(box := pixel_window(instance.box, *photo.shape[:2])):
                mask, part = self.mask(photo, instance, box)
                objects[part][mask] = number
        return objects

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        """The object map of one class in a dataset's photo. Costly sources cache it."""
        return self.object_map(photo, record.objects(name))
