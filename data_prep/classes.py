"""Class names: in COCO's spelling or VOC's, in the plural, or by a synonym. Nothing here imports TensorFlow."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from data_prep.records import Record
from editbase.errors import unknown

PASCAL = (
    *("airplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "dining table", "dog"),
    *("horse", "motorcycle", "person", "potted plant", "sheep", "couch", "train", "tv"),
)
_FROM_VOC = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_SYNONYMS = {
    "person": ("people", "human", "pedestrian"),
    "bicycle": ("bike", "cycle"),
    "airplane": ("plane", "aircraft"),
    "boat": ("ship",),
    "car": ("automobile",),
    "truck": ("lorry",),
    "cow": ("cattle",),
    "dining table": ("table",),
    "potted plant": ("houseplant", "pot plant"),
    "tv": ("television", "monitor"),
    "cell phone": ("phone", "mobile phone", "smartphone"),
    "refrigerator": ("fridge",),
    "sports ball": ("ball",),
    "fire hydrant": ("hydrant",),
    "backpack": ("rucksack",),
    "handbag": ("purse",),
    "suitcase": ("luggage",),
    "donut": ("doughnut",),
    "hair drier": ("hair dryer",),
    "remote": ("remote control",),
    "tie": ("necktie",),
    "skis": ("ski",),
    "knife": ("knives",),
    "mouse": ("mice",),
}
"""Only words for the whole class: "men" must not remove women too."""
_COMMON = (*PASCAL, *_FROM_VOC, "diningtable", "pottedplant", *chain(*_SYNONYMS.values()))


def spelled_as(name: str, known: Sequence[str]) -> str | None:
    """The one of `known` that `name` means, whatever its letter case and spacing."""
    return name if name in known else next((other for other in known if _plain(other) == _plain(name)), None)


def meant_by(name: str, known: Sequence[str]) -> str | None:
    """The one of `known` that a user's `name` means. It may also be a plural or a synonym."""
    word = _plain(name)
    singulars = [word, re.sub("s$", "", word), re.sub("es$", "", word), re.sub("ies$", "y", word)]
    groups = ([usual, *others] for usual, others in _SYNONYMS.items())
    synonyms = (other for group in groups if {*map(_plain, group)} & {*singulars} for other in group)
    return next(filter(None, (spelled_as(one, known) for one in (name, *singulars, *synonyms, f"{word}s"))), None)


def class_numbers(names: Iterable[str], known: Sequence[str]) -> list[int]:
    numbers = []
    for name in names:
        if (spelling := meant_by(name, known)) is None:
            raise unknown("class", name, known)
        numbers.append(known.index(spelling))
    return numbers


def spellings(known: Sequence[str]) -> dict[str, int]:
    """The number of each of `known`, under all its usual names."""
    names = (
        name + ending for name in (*known, *_COMMON) for ending in ("", "es" if name.endswith(("s", "h")) else "s")
    )
    return {name: known.index(meant) for name in names if (meant := meant_by(name, known))}


def chosen_classes(names: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """`names` as the data spells them. With none: Pascal's 20 if the data has them all, and else all of its own."""
    if not names:
        names = PASCAL if all(spelled_as(name, known) for name in PASCAL) else known
    return tuple(dict.fromkeys(known[number] for number in class_numbers(names, known)))


def label_matrix(records: Sequence[Record], classes: Sequence[str]) -> np.ndarray:
    """float32 [photos, classes], 1 where a photo shows a class."""
    return np.array([[name in record.labels for name in classes] for record in records], np.float32)


def annotated_matrix(records: Sequence[Record], classes: Sequence[str]) -> np.ndarray:
    """float32 [photos, classes], 0 where a photo's dataset lacks a class, so that its label says nothing."""
    return np.array([[name not in record.unannotated for name in classes] for record in records], np.float32)


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_/-]", "", name.casefold())
    return _FROM_VOC.get(plain, plain)
