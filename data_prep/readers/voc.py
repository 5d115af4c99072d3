"""Pascal VOC's layout: `Annotations`, `JPEGImages`, and optionally `ImageSets` and `SegmentationObject`."""

from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from data_prep.images import opened, photo_size
from data_prep.readers.align import align_record
from data_prep.records import VOID, Dataset, Instance, Record
from editbase.errors import UserError


@dataclass(frozen=True, slots=True)
class PaletteEntry:
    """One object of a palette PNG, in which objects are numbered from 1 in the order of their XML file."""

    path: Path
    number: int

    def draw(self, height: int, width: int) -> np.ndarray:
        with opened(self.path) as image:
            numbers = np.asarray(image)
        if numbers.shape != (height, width):
            raise UserError(f"{self.path} is not a palette image of its photo's size, {width}×{height}.")
        return np.where(numbers == VOID, VOID, numbers == self.number).astype(np.uint8)


def is_voc(path: Path) -> bool:
    return (path / "Annotations").is_dir() and (path / "JPEGImages").is_dir()


def read_voc(root: Path) -> Dataset:
    """Photos that no list under `ImageSets` names count as train."""
    splits = {
        stem: split
        for group in ("Segmentation", "Main")
        for split in ("val", "test")
        for listing in root.glob(f"ImageSets/{group}/{split}.txt")
        for stem in listing.read_text(encoding="utf-8-sig").split()
    }
    records = [
        _record(root, file, splits.get(file.stem, "train")) for file in sorted(root.glob("Annotations/[!.]*.xml"))
    ]
    return Dataset.of(root, "voc", records)


def _record(root: Path, file: Path, split: str) -> Record:
    masks = root / "SegmentationObject" / f"{file.stem}.png"
    instances = []
    try:
        annotation = ElementTree.parse(file).getroot()
        for number, node in enumerate(annotation.findall("object"), start=1):
            x0, y0, x1, y1 = (float(node.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "ymin", "xmax", "ymax"))
            box = (max(x0 - 1, 0), max(y0 - 1, 0), x1, y1)  # VOC counts pixels from 1, both ends included
            segmentation = PaletteEntry(masks, number) if masks.is_file() else None
            instances.append(Instance(node.findtext("name", "").strip(), box, segmentation))
        height, width = (round(float(annotation.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
    except (ElementTree.ParseError, ValueError) as error:
        raise UserError(f"{file} is not a VOC annotation: {error}.") from error
    photo = root / "JPEGImages" / (annotation.findtext("filename") or f"{file.stem}.jpg")
    record = align_record(Record(photo, split, frozenset(i.name for i in instances), tuple(instances)), (height, width))
    return replace(record, fault=record.fault or _mask_fault(record))


def _mask_fault(record: Record) -> str:
    try:
        if record.instances and (segmentation := record.instances[0].segmentation) and record.path.is_file():
            segmentation.draw(*photo_size(record.path))
    except UserError as error:
        return str(error)
    return ""
