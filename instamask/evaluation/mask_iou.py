"""`eval_tf.py --mask-iou`: a supervision's masks against people's (Gokaslan, table 1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data_prep.check import require_photos
from data_prep.geometry import iou
from data_prep.records import VOID, Dataset, Record
from editbase.errors import UserError
from editbase.tables import table
from editcore.segment.sources import HumanMasks, MaskSource

PAPER_CLASSES = ("giraffe", "sheep", "bear", "elephant", "fire hydrant", "toilet")


def evaluate_masks(dataset: Dataset, source: MaskSource, classes: Sequence[str] | None, split: str) -> dict[str, Any]:
    """For each class, the mean over photos of the IoU of its whole mask. An empty mask scores 0."""
    human = HumanMasks()
    if not classes:
        masked = [name for name in dataset.classes if any(r.has_masks(name) for r in dataset.select(split, name))]
        if not masked:
            raise UserError(f"Mask IoU needs human masks, and the {split} split of {dataset.root} has none.")
        classes = PAPER_CLASSES if set(PAPER_CLASSES) <= set(masked) else masked
    photos = {name: human.usable(dataset.select(split, name), name) for name in classes}
    require_photos(record for records in photos.values() for record in records)

    rows = {}
    for name, records in photos.items():
        source.fit(dataset.select(name=name), name)
        scores = (_score(record, name, objects > 0) for record, _, objects in source.of_records(records, name))
        ious, empty = zip(*scores, strict=True)
        rows[name] = {"iou": float(np.mean(ious)), "photos": len(records), "empty": sum(empty)}
    mean = float(np.mean([row["iou"] for row in rows.values()]))
    return {"masks": source.name, "data": str(dataset.root), "split": split, "mean_iou": mean, "classes": rows}


def describe_masks(result: dict[str, Any]) -> str:
    rows = [[name, f"{row['iou']:.3f}", row["photos"], row["empty"]] for name, row in result["classes"].items()]
    return table(["class", "IoU", "photos", "empty masks"], [*rows, ["mean", f"{result['mean_iou']:.3f}", "", ""]])


def _score(record: Record, name: str, mask: np.ndarray) -> tuple[float, bool]:
    truth = record.mask(name, *mask.shape)
    return iou(truth == 1, mask & (truth != VOID)), not mask.any()
