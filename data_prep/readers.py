"""Recognise a dataset's layout and read it."""

from pathlib import Path

from data_prep import coco, voc
from data_prep.demo import DEMO, demo_folder
from data_prep.errors import UserError
from data_prep.records import Dataset


def read_dataset(data: str | Path) -> Dataset:
    """Read the annotations under `data`, or the demo set's for `DEMO`. No photo is opened."""
    path = demo_folder() if data == DEMO else Path(data)
    if not path.exists():
        raise UserError(f"The data {path} does not exist.")
    if voc.is_voc(path):
        return voc.read_voc(path)
    if coco.annotation_files(path):
        return coco.read_coco(path)
    raise UserError(
        f"{path} has no boxes or masks: found neither COCO's annotations/instances_*.json "
        "nor Pascal VOC's Annotations and JPEGImages."
    )
