"""Recognise a dataset's layout and read it."""

from pathlib import Path

from data_prep import coco, folders, logos, spreadsheet, voc
from data_prep.demo import DEMO, demo_folder
from data_prep.errors import UserError
from data_prep.records import SPLITS, Dataset


def read_dataset(data: str | Path) -> Dataset:
    """Read the annotations under `data`, or the demo set's for `DEMO`. No photo is decoded."""
    path = demo_folder() if data == DEMO else Path(data)
    if not path.exists():
        raise UserError(f"The data {path} does not exist.")
    if voc.is_voc(path):
        return voc.read_voc(path)
    if logos.is_logos(path):
        return logos.read_logos(path)
    if coco.annotation_files(path):
        return coco.read_coco(path)
    if tables := spreadsheet.csv_files(path):
        if len(tables) > 1:
            raise UserError(f"{path} holds {len(tables)} CSV files: give --data the one with the labels.")
        return spreadsheet.read_csv(tables[0])
    if path.is_dir() and set((dataset := folders.read_folders(path)).classes).difference(SPLITS):
        return dataset
    raise UserError(
        f"{path} has no boxes, masks or labels: it is not in the layout of COCO, Pascal VOC or Flickr Logos, "
        "and holds neither a CSV of labels nor a folder of photos for each class."
    )
