"""What masks score that do not look at the photo, for the `paper` presets to beat.

python -m benchmarks.baselines --data coco
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from data_prep.classes import PASCAL, spelled_as
from data_prep.images import photo_size
from data_prep.readers import read_dataset
from data_prep.records import Dataset, Record
from editbase.cli import Parser, run_command
from editbase.tables import table
from editcore.segment.sources import MaskSource
from instamask.evaluation.mask_iou import evaluate_masks
from objrm.evaluation.protocol import listed_photos
from objrm.evaluation.summary import overlap, pooled_iou

_SIDES = (0.3, 0.4, 0.5, 0.6, 0.7)


def central_box(side: float, height: int, width: int) -> np.ndarray:
    """uint8, 255 in the box whose sides are that share of the photo's."""
    down, across = (np.abs((np.arange(length) + 0.5) / length - 0.5) < side / 2 for length in (height, width))
    return 255 * np.outer(down, across).astype(np.uint8)


class FixedMasks(MaskSource):
    def __init__(self, mask: Callable[[int, int], np.ndarray]) -> None:
        self._mask = mask

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        return self._mask(*photo.shape[:2])


def removal_miou(dataset: Dataset, mask: Callable[[int, int], np.ndarray]) -> float:
    """Over Pascal's classes, as `eval_tf.py --removal` has it."""
    photos = [(record, photo_size(record.path)) for record in listed_photos(dataset, "val")]
    ious = (
        pooled_iou([overlap(mask(*size), one.mask(name, *size)) for one, size in photos if one.has_masks(name)])
        for name in dataset.classes
        if spelled_as(name, PASCAL)
    )
    return float(np.mean([iou for iou in ious if iou is not None]))


def baselines(data: str) -> None:
    dataset, rows = read_dataset(data, masks=True), []
    for side in _SIDES:
        mask = partial(central_box, side)
        iou = evaluate_masks(dataset, FixedMasks(mask), None, "val")["mean_iou"]
        rows.append([f"{side:.0%}", f"{iou:.3f}", f"{removal_miou(dataset, mask):.3f}"])
    print(table(["the central box's sides", "--mask-iou", "--removal, mIoU"], rows))


if __name__ == "__main__":
    parser = Parser(prog="benchmarks.baselines", description=__doc__)
    parser.add_argument("--data", required=True, metavar="DIR", help="with masks in val")
    run_command(lambda: baselines(parser.parse_args().data))
