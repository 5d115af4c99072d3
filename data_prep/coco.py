"""COCO's layout: `annotations/instances_<split>.json` beside a folder of photos for each split, or one JSON file."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from data_prep.errors import UserError
from data_prep.records import Dataset, Instance, Record


@dataclass(frozen=True, slots=True)
class Polygons:
    points: list[list[float]]

    def draw(self, height: int, width: int) -> np.ndarray:
        return rle.decode(rle.merge(rle.frPyObjects(self.points, height, width)))


@dataclass(frozen=True, slots=True)
class RunLengths:
    code: dict[str, Any]

    def draw(self, height: int, width: int) -> np.ndarray:
        if list(self.code["size"]) != [height, width]:
            raise UserError(f"A mask of height and width {self.code['size']} belongs to a photo of {[height, width]}.")
        packed = rle.frPyObjects(self.code, height, width) if isinstance(self.code["counts"], list) else self.code
        return rle.decode(packed)


def annotation_files(path: Path) -> list[Path]:
    """The COCO files that `path` stands for; none if it is not in this layout."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".json" else []
    return sorted(path.glob("annotations/instances_*.json")) or sorted(path.glob("*.json"))


def read_coco(path: Path) -> Dataset:
    classes: dict[str, None] = {}
    records: list[Record] = []
    for file in annotation_files(path):
        try:
            document = json.loads(file.read_bytes())
            names = {category["id"]: category["name"] for category in document["categories"]}
            records += _records(file, document, names)
        except KeyError as error:
            raise UserError(f"{file} is not a COCO annotation file: it lacks {error}.") from error
        except (ValueError, TypeError) as error:
            raise UserError(f"{file} is not a COCO annotation file: {error}.") from error
        classes |= dict.fromkeys(names.values())
    return Dataset(path, "coco", tuple(classes), tuple(records))


def read_results(file: Path, dataset: Dataset, split: str, least_score: float) -> dict[Path, Record]:
    """A detector's COCO results as records of a split's photos. A result that has only a box is that box, filled."""
    if dataset.layout != "coco":
        raise UserError(f"{file} names photos and classes by COCO's ids, and {dataset.root} is not in COCO's layout.")
    try:
        notes = [_outlined(note) for note in json.loads(file.read_bytes()) if note.get("score", 1) >= least_score]
        found: dict[Path, Record] = {}
        for source in annotation_files(dataset.root):
            if _split(source) == split:
                document = json.loads(source.read_bytes()) | {"annotations": notes}
                names = {category["id"]: category["name"] for category in document["categories"]}
                found |= {record.path: record for record in _records(source, document, names)}
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{file} is not a list of COCO results for {dataset.root}: {error!r}.") from error
    if not any(record.instances for record in found.values()):
        raise UserError(f"{file} has no result of score {least_score} or more on a {split} photo of {dataset.root}.")
    return found


def _outlined(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("segmentation"):
        return result | {"bbox": (0, 0, 1, 1)}  # results need have no box, and none is read
    x, y, width, height = result["bbox"]
    return result | {"segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]]}


def _split(file: Path) -> str:
    part = file.stem.removeprefix("instances_")
    return next((name for name in ("train", "val", "test") if part.startswith(name)), "train")


def _records(file: Path, document: dict[str, Any], names: dict[int, str]) -> list[Record]:
    labels, instances = defaultdict(set), defaultdict(list)
    for note in document.get("annotations", []):
        name, (x, y, width, height) = names[note["category_id"]], note.get("bbox") or (0, 0, 0, 0)
        labels[note["image_id"]].add(name)
        if width > 0 and height > 0:
            outline, crowd = _outline(note.get("segmentation")), bool(note.get("iscrowd"))
            instances[note["image_id"]].append(Instance(name, (x, y, x + width, y + height), outline, crowd))

    split, folder = _split(file), _photo_folder(file)
    return [
        Record(folder / image["file_name"], split, frozenset(labels[image["id"]]), tuple(instances[image["id"]]))
        for image in document["images"]
    ]


def _photo_folder(file: Path) -> Path:
    part = file.stem.removeprefix("instances_")
    root = file.parent.parent if file.parent.name == "annotations" else file.parent
    return next((folder for folder in (root / part, root / "images" / part) if folder.is_dir()), root)


def _outline(segmentation: Any) -> Polygons | RunLengths | None:
    if isinstance(segmentation, dict):
        return RunLengths(segmentation)
    polygons = [points for points in segmentation or [] if len(points) >= 6]
    return Polygons(polygons) if polygons else None
