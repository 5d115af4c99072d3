"""The one record type that every reader gives, and the dataset made of them."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from editbase.errors import UserError, unknown

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels; the whole of a photo is (0, 0, width, height)."""

VOID = 255
"""In a decoded mask: a pixel that its annotator left undecided."""

NO_CLASS = "none"
"""As a label or a folder's name: the photo shows none of the classes."""

BACKGROUND = ("_background_", "__background__", "__ignore__")
"""Labelling tools list these among the classes."""

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""By the names that people give them."""

_NAMED = 5


class Segmentation(Protocol):
    """A human mask, kept in its file's compact form until it is needed."""

    def draw(self, height: int, width: int) -> np.ndarray:
        """uint8 [height, width]: 1 on the object, 0 off it, and `VOID`."""


@dataclass(frozen=True, slots=True)
class Instance:
    """One annotated object, or one crowd of them."""

    name: str
    box: Box
    segmentation: Segmentation | None = None
    crowd: bool = False


@dataclass(frozen=True, slots=True)
class Record:
    """One photo. `labels` are the classes it shows; `instances` is empty when the data has nothing more."""

    path: Path
    split: str
    labels: frozenset[str]
    instances: tuple[Instance, ...] = ()
    fault: str = ""
    """What the reader found wrong with its annotations."""
    notes: tuple[str, ...] = ()
    """What of them it left out or assumed, each as the heading of a list of such photos."""
    unannotated: frozenset[str] = frozenset()
    """Among several datasets, the classes that its own lacks: it may show them all the same."""

    def objects(self, name: str) -> list[Instance]:
        return [instance for instance in self.instances if instance.name == name]

    def has_masks(self, name: str) -> bool:
        """Whether the photo shows a class, and every object of it has a human mask."""
        objects = self.objects(name)
        return bool(objects) and all(instance.segmentation for instance in objects)

    def mask(self, name: str, height: int, width: int) -> np.ndarray:
        """All of a class's masks as one, uint8 [height, width]: 1 on the objects, 0 off them, and `VOID`."""
        mask = np.zeros((height, width), np.uint8)
        for segmentation in filter(None, (instance.segmentation for instance in self.objects(name))):
            drawn = segmentation.draw(height, width)
            mask = np.where((mask == 1) | (drawn == 0), mask, drawn)
        return mask


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str
    classes: tuple[str, ...]
    records: tuple[Record, ...]
    made_val: bool = False
    notes: tuple[str, ...] = ()
    """A line for each kind of thing that was left out or assumed."""

    @classmethod
    def of(cls, root: Path, layout: str, records: Sequence[Record]) -> Dataset:
        """For a layout with no list of classes: they are the records' labels."""
        return cls(root, layout, tuple(sorted({name for record in records for name in record.labels})), tuple(records))

    def noting(self, what: str, items: Iterable[object]) -> Dataset:
        """With a note that counts the `items` and names the first, if there are any."""
        if not (names := [str(item) for item in dict.fromkeys(items)]):
            return self
        listed = ", ".join(names[:_NAMED]) + ", ..." * (len(names) > _NAMED)
        return replace(self, notes=(*self.notes, f"{what} ({len(names)}): {listed}"))

    def with_val(self) -> Dataset:
        """Data that is all train gives up a tenth of each class as val, the same photos each time.

        A photo counts under its rarest class. A class of under 5 photos gives up none, and one of 10 at least 2.
        """
        if any(record.split != "train" for record in self.records):
            return self
        counts, strata = Counter(name for r in self.records for name in r.labels), defaultdict(list)
        for record in in_hash_order(self.records):
            strata[min(record.labels, key=lambda name: (counts[name], name), default=NO_CLASS)].append(record.path)
        val = {
            path for paths in strata.values() for path in paths[: max(min(len(paths) // 5, 2), round(len(paths) / 10))]
        }
        records = tuple(replace(record, split="val") if record.path in val else record for record in self.records)
        return replace(self, records=records, made_val=bool(val))

    def trainval(self) -> list[Record]:
        """What the mask networks learn from: train, and on VOC val too, as is the custom there."""
        return [r for r in self.records if r.split == "train" or (r.split == "val" and self.layout == "voc")]

    def labels_only(self) -> Dataset:
        """With no box and no mask."""
        return replace(self, records=tuple(replace(record, instances=()) for record in self.records))

    @property
    def measured_split(self) -> str:
        """Where figures come from by default: val, or the test split of data that has only that."""
        splits = {record.split for record in self.records}
        return "test" if "test" in splits and "val" not in splits else "val"

    def require_classes(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.classes:
                raise unknown("class", name, self.classes)

    def select(self, split: str | None = None, name: str | None = None) -> list[Record]:
        """The photos of a split that show a class, in file order. None means any."""
        splits = {record.split for record in self.records}
        if split is not None and split not in splits:
            raise UserError(f"{self.root} has no {split!r} split, only: {', '.join(sorted(splits))}.")
        self.require_classes([] if name is None else [name])
        return [r for r in self.records if split in (None, r.split) and (name is None or name in r.labels)]


def in_hash_order(records: Iterable[Record]) -> list[Record]:
    """In the order of a hash of the file names, which is the same for every seed and machine."""
    return sorted(records, key=lambda record: hashlib.sha256(os.fsencode(record.path.name)).digest())


def hold_out(records: Sequence[Record], share: float) -> tuple[list[Record], list[Record]]:
    """Split into (kept, held out), always alike."""
    order, count = in_hash_order(records), max(2, round(share * len(records)))
    return order[count:], order[:count]
