"""Clicks and boxes, through what users call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import objrm
from benchmarks.scoring import clicked
from data_prep.images import read_photo
from data_prep.records import Box, Instance
from editcore.segment.sources import GrabCutMasks


def clicks(photos: Sequence[Any]) -> list[tuple[list[float], ...]]:
    remover = objrm.Remover.load()

    def mask(scene: objrm.Scene, point: tuple[int, int]) -> np.ndarray | None:
        return one.mask > 0 if (one := scene.at(*point)) else None

    return [clicked(remover.look, mask, *photo) for photo in photos]


def cut(photos: Sequence[Path], found: Sequence[Sequence[tuple[str, float, Box]]]) -> list[list[np.ndarray]]:
    source, pixels = GrabCutMasks(), (read_photo(photo).pixels for photo in photos)
    return [
        [source.instance_map(photo, [Instance(name, box)]) > 0 for name, _, box in objects]
        for photo, objects in zip(pixels, found, strict=True)
    ]
