"""Masks and KID, through what the commands call."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import seconds
from benchmarks.scoring import Boxed, masked
from data_prep.images import read_photo
from data_prep.records import Box, Instance
from editcore.metrics.inception import Inception, compare_folders
from editcore.segment.sources import FromAnnotations
from instamask.masks.sources import mask_source


def masks(supervision: str, photos: Sequence[Boxed]) -> tuple[float, float]:
    source = mask_source(supervision)
    assert isinstance(source, FromAnnotations)

    def mask(photo: np.ndarray, boxes: list[Box]) -> np.ndarray:
        return source.instance_map(photo, [Instance("", box) for box in boxes]) > 0

    return masked(mask, photos, len(photos) if supervision == "grabcut" else 1)  # it has a graph for each of its sizes


def kid(real: Sequence[Path], fake: Sequence[Path]) -> tuple[float, float, float]:
    """Seconds with an empty cache and with a full one, and the score."""
    inception, results = Inception(), []
    inception.extract(read_photo(path).pixels for path in fake[:16])
    first, again = (seconds(lambda: results.append(compare_folders(inception, real, fake, 0))) for _ in range(2))
    return first, again, results[0]["kid"]
