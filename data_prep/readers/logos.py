"""Flickr Logos 27 (Kalantidis et al., 2011). Its training set is train, and its query set is val."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from data_prep.readers.align import EMPTY_BOX
from data_prep.readers.tree import read_text
from data_prep.records import NO_CLASS, Dataset, Instance, Record
from editbase.errors import UserError

_PHOTOS = "flickr_logos_27_dataset_images"
_LISTS = {
    "train": "flickr_logos_27_dataset_training_set_annotation.txt",
    "val": "flickr_logos_27_dataset_query_set_annotation.txt",
}


def is_logos(path: Path) -> bool:
    return (path / _LISTS["train"]).is_file()


def read_logos(root: Path) -> Dataset:
    lists = {split: root / name for split, name in _LISTS.items() if (root / name).is_file()}
    return Dataset.of(root, "logos", [record for split, file in lists.items() for record in _records(file, split)])


def _records(file: Path, split: str) -> Iterator[Record]:
    """A line is a file and a class; in train, a subset's number and a box follow, and a box comes once a subset."""
    labels: dict[str, set[str]] = defaultdict(set)
    boxes: dict[str, dict[Instance, None]] = defaultdict(dict)
    emptied = set()
    for line in filter(str.strip, read_text(file).splitlines()):
        try:
            photo, name, *numbers = line.split()
            x0, y0, x1, y1 = map(float, numbers[1:] if numbers else "0000")
        except ValueError as error:
            raise UserError(f"{file} has a line that is neither a label nor a box: {line!r}.") from error
        labels[photo] |= {name} - {NO_CLASS}
        if x0 < x1 and y0 < y1:
            boxes[photo][Instance(name, (x0, y0, x1, y1))] = None
        elif numbers:
            emptied.add(photo)
    for photo, names in labels.items():
        notes = (EMPTY_BOX,) * (photo in emptied)
        yield Record(file.parent / _PHOTOS / photo, split, frozenset(names), tuple(boxes[photo]), notes=notes)
