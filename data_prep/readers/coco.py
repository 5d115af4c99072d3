"""COCO's JSON, as the data set itself and as labelling tools save it."""

import json
from array import array
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pycocotools import mask as rle

from data_prep.readers.align import EMPTY_BOX, align_record
from data_prep.readers.tree import split_named, splits_in
from data_prep.records import BACKGROUND, Box, Dataset, Instance, Record
from editbase.errors import UserError

_ROBOFLOW = "_annotations.coco.json"
_PLACES = ("[Aa]nnotations/instances_*.json", "*.json", "[Aa]nnotations/*.json", f"*/{_ROBOFLOW}")
_MISTAKES = (KeyError, ValueError, TypeError, AttributeError)


@dataclass(frozen=True, slots=True)
class Polygons:
    points: list[array[float]]

    def draw(self, height: int, width: int) -> np.ndarray:
        return rle.decode(rle.merge(rle.frPyObjects([points.tolist() for points in self.points], height, width)))

    @property
    def box(self) -> Box:
        xs, ys = ([value for points in self.points for value in points[axis::2]] for axis in (0, 1))
        return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True, slots=True)
class RunLengths:
    """Compressed. It states its own size."""

    code: dict[str, Any]

    def draw(self, height: int, width: int) -> np.ndarray:
        if list(self.code["size"]) != [height, width]:
            raise UserError(f"A mask of height and width {self.code['size']} belongs to a photo of {[height, width]}.")
        return rle.decode(self.code)

    @property
    def box(self) -> Box:
        x, y, width, height = rle.toBbox(self.code).tolist()
        return x, y, x + width, y + height


def annotation_files(path: Path) -> dict[Path, str]:
    """The COCO files that `path` stands for, each with its split; none if it is not in this layout."""
    if path.is_file():
        return {path: _split(path, among_others=False)}
    for place in _PLACES:
        if files := list(filter(_is_coco, sorted(path.glob(place)))):
            return {file: _split(file, among_others=len(files) > 1) for file in files}
    folders = ((file, split_named(file.parent.name)) for file in sorted(path.glob("*/*.json")))
    return {file: split for file, split in folders if split and _is_coco(file)}


def _is_coco(file: Path) -> bool:
    if file.name.startswith((".", "instances_")):
        return not file.name.startswith(".")
    return b'"categories"' in (text := file.read_bytes()) and b'"images"' in text


def read_coco(path: Path) -> Dataset:
    classes: dict[str, None] = {}
    records: list[Record] = []
    orphans = []
    for file, split in annotation_files(path).items():
        try:
            document = json.loads(file.read_bytes(), object_hook=_packed)
            records += _records(file, split, document)
            classes |= dict.fromkeys(_classes(document))
            ids = Counter(str(image["id"]) for image in document["images"])
            if len({(str(image["id"]), image["file_name"]) for image in document["images"]}) > len(ids):
                raise ValueError(f"several photos have the id {ids.most_common(1)[0][0]}")
            meant = (str(annotation["image_id"]) for annotation in document.get("annotations") or ())
            orphans += [f"{number} in {file.name}" for number in meant if number not in ids]
        except _MISTAKES as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{file} is not a COCO annotation file: {cause}. Export it again as COCO.") from error
    dataset = Dataset(path, "coco", tuple(classes), tuple(records))
    return dataset.noting("Image ids that are annotated but not among the `images`, and are left out", orphans)


def read_results(file: Path, dataset: Dataset, split: str, least_score: float) -> dict[Path, Record]:
    """A detector's COCO results as records of a split's photos. A result that has only a box is that box, filled."""
    if dataset.layout != "coco":
        raise UserError(f"{file} names photos and classes by COCO's ids, and {dataset.root} is not in COCO's layout.")
    wanted = {record.path for record in dataset.select(split)}
    splits = {split, "train"} if dataset.made_val else {split}
    try:
        annotations = [
            _with_segmentation(annotation)
            for annotation in json.loads(file.read_bytes())
            if annotation.get("score", 1) >= least_score
        ]
        found = {
            record.path: record
            for source, part in annotation_files(dataset.root).items()
            if part in splits
            for record in _records(source, part, json.loads(source.read_bytes()) | {"annotations": annotations})
            if record.path in wanted
        }
    except _MISTAKES as error:
        raise UserError(f"{file} is not a list of COCO results for {dataset.root}: {error!r}.") from error
    if not any(record.instances for record in found.values()):
        raise UserError(f"{file} has no result of score {least_score} or more on a {split} photo of {dataset.root}.")
    return found


def _with_segmentation(result: dict[str, Any]) -> dict[str, Any]:
    if result.get("segmentation"):
        return result
    x, y, width, height = result["bbox"]
    return result | {"segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]]}


def _split(file: Path, *, among_others: bool) -> str:
    """By how the file's name starts, or among others by any word of it. For Roboflow, by its folder's."""
    part = file.parent.name if file.name == _ROBOFLOW else _part(file)
    starts = [name for name in ("train", "val", "test") if part.casefold().startswith(name)]
    return next(iter(starts + splits_in(part) * among_others), "train")


def _part(file: Path) -> str:
    return file.stem.removeprefix("instances_")


def _classes(document: dict[str, Any]) -> list[str]:
    """Less the background, and the unused heading that Roboflow puts above the rest."""
    categories = document["categories"]
    used = {str(annotation["category_id"]) for annotation in document.get("annotations") or ()}
    headings = {c.get("supercategory") for c in categories if c.get("supercategory") != c["name"]}
    names = (c["name"] for c in categories if str(c["id"]) in used or c["name"] not in headings)
    return [str(name) for name in names if name not in BACKGROUND]


def _records(file: Path, split: str, document: dict[str, Any]) -> list[Record]:
    names = {str(category["id"]): str(category["name"]) for category in document["categories"]}
    annotations = defaultdict(list)
    for annotation in document.get("annotations") or ():
        if (name := names.get(str(annotation["category_id"]))) is None:
            raise ValueError(f"an annotation has the category_id {annotation['category_id']}, which is not listed")
        if name not in BACKGROUND:
            annotations[str(annotation["image_id"])].append((name, annotation))
    folders = _photo_folders(file, split)
    return [
        _record(_photo(folders, image["file_name"]), split, image, annotations[str(image["id"])])
        for image in document["images"]
    ]


def _record(path: Path, split: str, image: dict[str, Any], annotations: list[tuple[str, dict[str, Any]]]) -> Record:
    labels, instances = frozenset(name for name, _ in annotations), []
    for name, annotation in annotations:
        try:
            segmentation = _segmentation(annotation.get("segmentation"))
        except _MISTAKES as error:
            return Record(path, split, labels, fault=f"{path} has a mask of {name} that cannot be read: {error}.")
        x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
        if box := (x, y, x + width, y + height) if width > 0 and height > 0 else segmentation and segmentation.box:
            instances.append(Instance(name, box, segmentation, annotation.get("iscrowd") in (1, "1")))
    notes = (EMPTY_BOX,) * (len(instances) < len(annotations))
    stated = [(int(float(image.get("height") or 0)), int(float(image.get("width") or 0)))]
    stated += [tuple(i.segmentation.code["size"]) for i in instances if isinstance(i.segmentation, RunLengths)]
    if len(sizes := {size for size in stated if min(size) > 0}) > 1:
        return Record(path, split, labels, fault=f"{path} and its masks state different sizes: {sorted(sizes)}.")
    return align_record(Record(path, split, labels, tuple(instances), notes=notes), sizes.pop() if sizes else None)


def _photo_folders(file: Path, split: str) -> list[Path]:
    """That of the file's part comes first, and last any that spells its split another way."""
    root = file.parent.parent if file.parent.name.casefold() == "annotations" else file.parent
    parents = [folder for folder in (root, root / "images") if folder.is_dir()]
    alike = [child for parent in parents for child in sorted(parent.iterdir()) if split_named(child.name) == split]
    exact = [folder for parent in parents if (folder := parent / _part(file)).is_dir()]
    return [folder for folder in (*exact, *parents, root / "data", *alike) if folder.is_dir()]


def _photo(folders: list[Path], file_name: str) -> Path:
    """Tools write paths with backslashes, and paths into their own storage, of which only the last part holds."""
    name = PurePosixPath(file_name.replace("\\", "/"))
    places = (folder / part for part in (name, name.name) for folder in folders)
    return next((place for place in places if place.is_file()), folders[0] / name)


def _packed(entry: dict[str, Any]) -> dict[str, Any]:
    """As it is parsed: in lists, all of COCO's polygons would take gigabytes. Failures are named later."""
    if isinstance(stored := entry.get("segmentation"), list):
        with suppress(*_MISTAKES):
            entry["segmentation"] = _arrays(stored)
    return entry


def _arrays(polygons: list[Any]) -> list[array[float]]:
    """Some tools write one polygon with no list around it."""
    nested = [polygons] if polygons and not isinstance(polygons[0], list | array) else polygons
    return [points if isinstance(points, array) else array("d", map(float, points)) for points in nested]


def _segmentation(stored: Any) -> Polygons | RunLengths | None:
    if not stored:
        return None
    if isinstance(stored, dict):
        (height, width), counts = stored["size"], stored["counts"]
        if not isinstance(counts, list):
            return RunLengths(stored)
        if sum(counts) != height * width or min(counts) < 0:
            raise ValueError(f"its run lengths do not add up to {width}×{height}")
        return RunLengths(rle.frPyObjects(stored, height, width))
    polygons = [points for points in _arrays(stored) if len(points) >= 6]
    return Polygons(polygons) if polygons else None
