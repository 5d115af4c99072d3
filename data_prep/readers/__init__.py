"""Recognise a dataset's layout and read it."""

from dataclasses import replace
from pathlib import Path

from data_prep.demo import DEMO, demo_folder
from data_prep.readers import coco, csv_labels, folders, logos, tfds, voc
from data_prep.records import SPLITS, Dataset
from editbase.errors import UserError


def read_dataset(data: str | Path, *, masks: bool = False) -> Dataset:
    """Read the annotations under `data`, or the demo set's for `DEMO`. No photo is decoded.

    `masks` says that they are needed, so that a source known to have none is not downloaded in vain.
    """
    if str(data).startswith(tfds.PREFIX):
        return replace(_read(tfds.unpacked(str(data), masks=masks)), layout="tfds").with_val()
    return _read(demo_folder() if data == DEMO else Path(data)).with_val()


def absolute(data: str) -> str:
    """`data` as it reads from any working directory."""
    return data if data in ("", DEMO) or data.startswith(tfds.PREFIX) else str(Path(data).resolve())


def _read(path: Path) -> Dataset:
    if not path.exists():
        raise UserError(f"The data {path} does not exist.")
    if voc.is_voc(path):
        return voc.read_voc(path)
    if logos.is_logos(path):
        return logos.read_logos(path)
    if coco.annotation_files(path):
        return coco.read_coco(path)
    tables = csv_labels.csv_files(path)
    if len(labelled := [table for table in tables if csv_labels.has_labels(table)]) > 1:
        raise UserError(f"{path} holds {len(labelled)} CSV files of labels: give --data the one to use.")
    if labelled:
        return csv_labels.read_csv(labelled[0])
    strays = [*tables, *(sorted(path.glob("[!.]*.json")) if path.is_dir() else ())]
    if path.is_dir() and len(set((dataset := folders.read_folders(path)).classes).difference(SPLITS)) > bool(strays):
        return dataset
    if strays:  # reading it says what is wrong with it
        return csv_labels.read_csv(strays[0]) if tables else coco.read_coco(strays[0])
    raise UserError(
        f"{path} has no boxes, masks or labels: it is not in the layout of COCO, Pascal VOC or Flickr Logos, "
        "and holds neither a CSV of labels nor a folder of photos for each class."
    )
