"""Class names, in COCO's spelling or VOC's. Nothing here imports TensorFlow."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from data_prep.records import Record
from editbase.errors import unknown

PASCAL = (
    *("airplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "dining table", "dog"),
    *("horse", "motorcycle", "person", "potted plant", "sheep", "couch", "train", "tv"),
)
_FROM_VOC = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_COMMON = (*PASCAL, *_FROM_VOC, "diningtable", "pottedplant")


def spelled_as(name: str, known: Sequence[str]) -> str | None:
    """The one of `known` that `name` means, whatever its letter case and spacing."""
    return name if name in known else next((other for other in known if _plain(other) == _plain(name)), None)


def class_numbers(names: Iterable[str], known: Sequence[str]) -> list[int]:
    numbers = []
    for name in names:
        if (spelling := spelled_as(name, known)) is None:
            raise unknown("class", name, known)
        numbers.append(known.index(spelling))
    return numbers


def spellings(known: Sequence[str]) -> dict[str, int]:
    """The number of each of `known`, under its own name and under COCO's and VOC's."""
    return {name: known.index(meant) for name in (*known, *_COMMON) if (meant := spelled_as(name, known))}


def chosen_classes(names: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """`names` as the data spells them. With none: Pascal's 20 if the data has them all, and else all of its own."""
    if not names:
        names = PASCAL if all(spelled_as(name, known) for name in PASCAL) else known
    return tuple(dict.fromkeys(known[number] for number in class_numbers(names, known)))


def label_matrix(records: Sequence[Record], classes: Sequence[str]) -> np.ndarray:
    """float32 [photos, classes], 1 where a photo shows a class."""
    return np.array([[name in record.labels for name in classes] for record in records], np.float32)


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_/-]", "", name.casefold())
    return _FROM_VOC.get(plain, plain)
