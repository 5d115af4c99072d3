"""The helpers: a box to a mask, and KID."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, empty_cache, isolated, timed_map
from data_prep.geometry import iou, resize_area
from data_prep.images import read_photo
from data_prep.records import Box, Record
from instamask.evaluation.mask_iou import PAPER_CLASSES

_LONGER_SIDE, _OF_EACH_CLASS = 640, 2
_KID_PHOTOS = 1000


class Boxed(NamedTuple):
    photo: np.ndarray
    boxes: list[Box]
    truth: np.ndarray


def box_to_mask(inputs: Inputs) -> Iterator[Row]:
    names = PAPER_CLASSES if inputs.data else inputs.pair
    photos = [_boxed(record, name) for name in names for record in inputs.outlined(name)[:_OF_EACH_CLASS]]
    ours, our_iou = isolated("ours.scoring.masks", "grabcut", photos)
    for name, target, call in (
        ("OpenCV", 2, ("ours.scoring.masks", "grabcut-classic")),
        ("SAM", 10, ("peers.sam.masks",)),
    ):
        theirs, their_iou = isolated(*call, photos)
        yield Row.cost(
            f"box to mask, against {name}", ours, theirs, "s", target, f"IoU {our_iou:.3f} and {their_iou:.3f}"
        )


def _boxed(record: Record, name: str) -> Boxed:
    """At the size of COCO's own photos."""
    photo = read_photo(record.path).pixels
    scale = _LONGER_SIDE / max(photo.shape[:2])
    size = [round(scale * side) for side in photo.shape[:2]]
    truth = resize_area(255 * (record.mask(name, *photo.shape[:2]) == 1).astype(np.uint8), *size) > 127
    boxes = [
        (scale * x0, scale * y0, scale * x1, scale * y1) for x0, y0, x1, y1 in (i.box for i in record.objects(name))
    ]
    return Boxed(resize_area(photo, *size), boxes, truth)


def masked(
    mask: Callable[[np.ndarray, list[Box]], np.ndarray], photos: Sequence[Boxed], warm_up: int
) -> tuple[float, float]:
    """Seconds a photo for all its boxes, and the mean IoU, after a round on the first `warm_up` photos."""
    spent, masks = timed_map(lambda one: mask(*one[:2]), photos, warm_up)
    return spent, float(np.mean([iou(one, boxed.truth) for one, boxed in zip(masks, photos, strict=True)]))


def clicked(
    look: Callable[[np.ndarray], Any],
    mask: Callable[[Any, tuple[int, int]], np.ndarray | None],
    photo: Path,
    points: Sequence[tuple[int, int]],
    truths: Sequence[np.ndarray],
) -> tuple[list[float], ...]:
    """Each click's IoU; the seconds of the first, with the look at the photo; and those of the others."""
    pixels, ious, times = read_photo(photo).pixels, [], [time.perf_counter()]
    seen = look(pixels)
    for point, truth in zip(points, truths, strict=True):
        found = mask(seen, point)
        times.append(time.perf_counter())
        ious.append(0.0 if found is None else iou(found, truth))
    return ious, np.diff(times[:2]).tolist(), np.diff(times[1:]).tolist()


def kid(inputs: Inputs) -> Iterator[Row]:
    """Half the photos stand for the real ones. Each side reads the files, and has its network loaded."""
    paths = list(islice(cycle(record.path for record in inputs.masked.records), _KID_PHOTOS))
    real, fake = paths[: _KID_PHOTOS // 2], paths[_KID_PHOTOS // 2 :]
    theirs, their_kid = isolated("peers.kid.kid", real, fake)
    with empty_cache(inputs.work / "kid-cache"):
        first, again, our_kid = isolated("ours.scoring.kid", real, fake)
    if not math.isclose(our_kid, their_kid, abs_tol=1e-4):
        raise RuntimeError(f"KID is {our_kid}, but {their_kid} by the baseline.")
    yield Row.cost("KID of 1,000 photos, against PyTorch", first, theirs, "s")
    yield Row.cost("KID with the real features cached, against PyTorch", again, theirs, "s", 1.8)
