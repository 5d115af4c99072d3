"""Clicks, boxes and examples, through what users call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import objrm
from benchmarks.measure import seconds_each
from benchmarks.scoring import clicked
from data_prep.images import read_photo
from data_prep.records import Box, Instance, Record
from editcore.segment.sources import GrabCutMasks
from objrm.evaluation.summary import summarise
from objrm.evaluation.trials import mask_trial


def clicks(photos: Sequence[Any]) -> list[tuple[list[float], ...]]:
    remover = objrm.Remover.load()

    def mask(scene: objrm.Scene, point: tuple[int, int]) -> np.ndarray | None:
        return one.mask > 0 if (one := scene.at(*point)) else None

    return [clicked(remover.look, mask, *photo) for photo in photos]


def named_masks(photos: Sequence[Path], name: str) -> float:
    remover = objrm.Remover.load()

    def masks(photo: np.ndarray) -> list[np.ndarray]:
        return [one.mask for one in remover.look(photo).objects if one.label == name]

    return seconds_each(masks, photos, len(photos))  # Deep GrabCut has a graph for each of its sizes


def cut(photos: Sequence[Path], found: Sequence[Sequence[tuple[str, float, Box]]]) -> list[list[np.ndarray]]:
    source, pixels = GrabCutMasks(), (read_photo(photo).pixels for photo in photos)
    return [
        [source.instance_map(photo, [Instance(name, box)]) > 0 for name, _, box in objects]
        for photo, objects in zip(pixels, found, strict=True)
    ]


def like(records: Sequence[Record], folders: Sequence[Path]) -> dict[str, Any]:
    remover, trials = objrm.Remover.load(), []
    for folder in folders:
        for record in (record for record in records if folder.name in record.labels):
            result = remover.remove(read_photo(record.path).pixels, like=folder, draw=True)
            trials.append(mask_trial(record, folder.name, result, [one.mask > 0 for one in result.objects]))
    return summarise(trials) | {"photos": len(records), "distance": "", "judge": None}
