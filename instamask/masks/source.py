"""What every way to get masks has in common."""

from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from data_prep.cache import cached_image
from data_prep.errors import Unannotated
from data_prep.geometry import Window, area, pixel_window
from data_prep.images import read_photo
from data_prep.parallel import mapped
from data_prep.records import Instance, Record

Masked = tuple[Record, np.ndarray, np.ndarray]
"""A record, its photo, and the object map of one class: uint16, 0 on the background and a number on each object."""


class MaskSource:
    name = ""
    """As a table's row."""
    needs = "labels"
    workers = 2
    """Photos that are masked at once."""

    def covers(self, record: Record, name: str) -> bool:
        """Whether a photo has enough annotation to make the masks of a class from."""
        return True

    def study(self, records: Sequence[Record], name: str) -> None:
        """Look at the photos of a class before any of its masks are asked for."""

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        """The object map of one class in a dataset's photo."""
        raise NotImplementedError

    def usable(self, records: Sequence[Record], name: str) -> list[Record]:
        """Those of `records` that it `covers`. There must be some."""
        if not (usable := [record for record in records if self.covers(record, name)]):
            raise Unannotated(
                f"This supervision needs {self.needs}, and none of the {len(records)} photos of {name} has any."
            )
        return usable

    def of_records(self, records: Sequence[Record], name: str) -> Iterator[Masked]:
        """In order, with a progress bar."""

        def masked(record: Record) -> Masked:
            photo = read_photo(record.path).pixels
            return record, photo, self.of_record(photo, record, name)

        results = mapped(masked, records, self.workers, 2 * self.workers)
        yield from tqdm(results, f"Masking {name}", len(records), leave=False, unit="photo", disable=None)


class NoMasks(MaskSource):
    """`none`: every map is empty."""

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        return np.zeros(photo.shape[:2], np.uint16)


class FromAnnotations(MaskSource):
    """Subclasses give `mask`, for one annotated object. Costly ones name their `method`, and are cached under it."""

    needs = "boxes"

    @property
    def method(self) -> bytes | None:
        return None

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        """A boolean mask, and the part of the photo that it covers."""
        raise NotImplementedError

    def covers(self, record: Record, name: str) -> bool:
        return bool(record.objects(name))

    def object_map(self, photo: np.ndarray, instances: Sequence[Instance]) -> np.ndarray:
        """n + 1 on `instances[n]`. Where two overlap, the smaller box wins."""
        objects = np.zeros(photo.shape[:2], np.uint16)
        for number, instance in sorted(enumerate(instances, start=1), key=lambda pair: -area(pair[1].box)):
            if area(box := pixel_window(instance.box, *photo.shape[:2])):
                mask, part = self.mask(photo, instance, box)
                objects[part][mask] = number
        return objects

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        instances = record.objects(name)
        if (method := self.method) is None:
            return self.object_map(photo, instances)
        boxes = np.array([instance.box for instance in instances], float)
        return cached_image("masks", method, [photo, boxes], lambda: self.object_map(photo, instances))
