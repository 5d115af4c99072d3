"""Which photos, classes and masks a removal is measured on. Nothing here imports TensorFlow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from data_prep.check import require_photos
from data_prep.classes import class_numbers, spelled_as
from data_prep.geometry import largest_cover
from data_prep.readers.coco import read_results
from data_prep.records import Dataset, Record, in_hash_order
from editbase.errors import UserError
from editcore.run import Run
from objrm.config import model_config
from objrm.evaluation.judge.config import JudgeConfig

_SIZE_FILTER, _PAPER_SIDE, _MIN_SCORE = 0.3, 128, 0.5


@dataclass(frozen=True)
class OutsideMasks:
    """A baseline's masks: people's, or a detector's. `dilate` is a square's side in a photo of 128 px."""

    source: str
    records: Mapping[Path, Record]
    dilate: int

    def objects(self, photo: Path, name: str, height: int, width: int) -> list[np.ndarray]:
        return object_masks(self.records[photo], name, height, width)

    def __call__(self, photo: Path, name: str, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """A class's mask, and the same dilated."""
        mask = (self.records[photo].mask(name, height, width) == 1).astype(np.uint8)
        radius = round(self.dilate // 2 * min(height, width) / _PAPER_SIDE)
        return mask, cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8))


class Protocol:
    """A trial is one photo and one class that it shows. `classes` are as the data spells them.

    By default they are all that the remover, the data and any judge know.
    """

    def __init__(
        self,
        dataset: Dataset,
        split: str,
        run: str | None,
        judge: str | None,
        classes: Sequence[str] | None,
        limit: int | None,
    ) -> None:
        self.dataset, self.split, self.run, self.judge = dataset, split, run, Run(judge) if judge else None
        known = model_config(run).classes
        judged = self.judge.config(JudgeConfig).classes if self.judge else known
        asked = [known[number] for number in class_numbers(classes or (), known)]
        asked = asked or [name for name in known if spelled_as(name, judged)] or list(known)
        self.classes = [spelling for name in asked if (spelling := spelled_as(name, dataset.classes))]
        if unjudged := [name for name in self.classes if not spelled_as(name, judged)]:
            raise UserError(f"The judge in {judge} was not trained on {', '.join(unjudged)}.")
        self.judge_weights = self.judge.exported(JudgeConfig) if self.judge else None
        self.photos = in_hash_order(listed_photos(dataset, split))[:limit]
        if not any(record.labels.intersection(self.classes) for record in self.photos):
            raise UserError(f"None of the {len(self.photos)} {split} photos shows any of {', '.join(asked)}.")

    def outside_masks(self, source: str, dilate: int, least_score: float | None) -> OutsideMasks:
        if source != "human":
            score = _MIN_SCORE if least_score is None else least_score
            return OutsideMasks(source, read_results(Path(source), self.dataset, self.split, score), dilate)
        if not all(r.has_masks(name) for r in self.photos for name in r.labels.intersection(self.classes)):
            raise UserError(f"--masks human needs a mask for every object, and {self.dataset.root} lacks some.")
        return OutsideMasks(source, {record.path: record for record in self.photos}, dilate)


def object_masks(record: Record, name: str, height: int, width: int) -> list[np.ndarray]:
    """The boolean mask of each of a class's single objects that has one."""
    drawn = (one.segmentation.draw(height, width) for one in record.objects(name) if one.segmentation and not one.crowd)
    return [mask == 1 for mask in drawn if (mask == 1).any()]


def listed_photos(dataset: Dataset, split: str) -> list[Record]:
    """Those that the data lists for this. Else the masked ones, if it has any, under the paper's size filter."""
    records, listing = dataset.select(split), dataset.root / f"removal_{split}_ids.txt"
    if listing.is_file():
        ids = {word.lstrip("0") for word in listing.read_text(encoding="utf-8-sig").split()}
        records = [record for record in records if record.path.stem.lstrip("0") in ids]
        if len(records) != len(ids):
            raise UserError(f"{listing} names {len(ids)} photos, and {len(records)} {split} photos match.")
        require_photos(records)
        return records
    masked = [r for r in records if r.labels and all(r.has_masks(name) for name in r.labels)]
    require_photos(masked or records)
    return [record for record in masked or records if largest_cover(record) < _SIZE_FILTER]
