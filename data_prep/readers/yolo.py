"""YOLO's layout: a text file for each photo, with a line for each box or polygon, in shares of the photo's size."""

import os
import re
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from data_prep.images import is_image, photo_size
from data_prep.readers.align import align_record
from data_prep.readers.coco import Polygons
from data_prep.readers.tree import Tree, class_list, read_lines, read_text, split_named, walk
from data_prep.records import BACKGROUND, Dataset, Instance, Record
from editbase.errors import UserError

CONFIGS = (".yaml", ".yml", ".data")
"""Ultralytics' and darknet's."""

_NO_FILE = "Photos with no label file, which YOLO takes to show no class"
_OVERHANG = 0.5  # of the photo's size; a number further out is in pixels

Row = tuple[str, list[float]]
"""A class, and a box's centre and size or a polygon's points."""


def is_yolo(tree: Tree) -> bool:
    paired = (file for file in tree.ending(".txt") if tree.key(file) in tree.by_key)
    has_config = bool(_configs(tree) and (tree.ending(".txt") or tree.masks))
    return has_config or any(re.match(rb"\W*\d+(\.0*)?\s+-?[\d.]", file.read_bytes()) for file in paired)


def read_yolo(tree: Tree, file: Path | None = None) -> Dataset:
    """`file` is the config to use. A split with no label file at all is left out."""
    if not file and len(files := _configs(tree)) > 1:
        raise UserError(f"{tree.root} holds {len(files)} YOLO configs: give --data the one to use, such as {files[0]}.")
    file = file or next(iter(files), None)
    config = _config(file) if file else {}
    names = _names(tree, config)
    by_key = {tree.key(text): text for text in tree.ending(".txt")}
    listed, absent = _photos(tree, file, config)
    labels = {photo: _label_file(photo) or by_key.get(tree.key(photo)) for photo, _ in listed}
    if not (labelled := {split for photo, split in listed if labels[photo]}):
        raise UserError(f"{file or tree.root} leads to no photo with a label file: put `labels` beside `images`.")
    records = [
        _record(photo, split, list(_rows(text, names, "kpt_shape" in config)))
        if (text := labels[photo])
        else Record(photo, split, frozenset(), notes=(_NO_FILE,))
        for photo, split in listed
        if split in labelled
    ]
    homes = {text.parent for text in labels.values() if text}
    orphans = (text for key, text in by_key.items() if text.parent in homes and key not in tree.by_key)
    classes = tuple(name for name in dict.fromkeys(names.values()) if name not in BACKGROUND)
    return (
        Dataset(tree.root, "yolo", classes, tuple(records))
        .noting(f"Splits that {file} names, but that are not there", absent)
        .noting("Label files that have no photo", (text for text in orphans if text.name != "classes.txt"))
    )


def _configs(tree: Tree) -> list[Path]:
    files = (file for file in tree.ending(*CONFIGS) if not tree.folders(file))
    return [file for file in files if re.search(rb"(?m)^\W*names\W*[:=]", file.read_bytes())]


def _config(file: Path) -> dict[str, Any]:
    """Every value stays text, so that a class may be called `no`."""
    if file.suffix.lower() == ".data":
        return dict(re.findall(r"(?m)^(\w+) *= *(.*\S)", read_text(file)))
    try:
        return dict(yaml.load(read_text(file), yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{file} is not a YOLO config ({' '.join(str(error).split())}): correct it.") from error


def _names(tree: Tree, config: Mapping[str, Any]) -> dict[str, str]:
    """By their numbers."""
    if isinstance(names := config.get("names", ""), str):
        file = _located([tree.root], names)
        names = read_lines(file) if file and file.is_file() else class_list(tree)
    if not names:
        raise UserError(
            f"{tree.root} has YOLO labels but no names for their classes: "
            "add a classes.txt, or give the data.yaml that names them."
        )
    return {str(number): str(name) for number, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _photos(tree: Tree, file: Path | None, config: Mapping[str, Any]) -> tuple[list[tuple[Path, str]], list[str]]:
    """Each photo with its split, and the config's places that are not there. Without those, lists or folders say."""
    stated = [
        (split, place)
        for key, places in config.items()
        if (split := split_named(key))
        for place in (places if isinstance(places, list) else [places])
        if place not in ("", "null", "~", "None")
    ]
    bases = [*filter(None, [_located([tree.root], config.get("path", ""))]), tree.root]
    found = [(split, place, _located(bases, place)) for split, place in stated]
    if any(split == "train" and not path for split, _, path in found):
        raise UserError(f"{file} names training photos that are not there: correct its `train` and `path`.")
    lists = [(split, f) for f in tree.ending(".txt") if not tree.folders(f) and (split := split_named(f.stem))]
    sources = [(s, path) for s, _, path in found if path] or [
        (s, f) for s, f in lists if tree.key(f) not in tree.by_key
    ]
    listed = [(photo, split) for split, source in sources for photo in _listed(source, bases)]
    if not any(split == "train" for _, split in listed):
        taken = {photo for photo, _ in listed}
        listed += [(photo, tree.split(photo)) for photo in tree.photos if photo not in taken]
    return list(dict.fromkeys(listed)), [place for _, place, path in found if not path]


def _listed(source: Path, bases: list[Path]) -> list[Path]:
    """The photos in a folder, or those that a text file names."""
    if source.is_dir():
        return Tree(source, list(walk(source))).photos
    photos = [_located([source.parent, *bases], line) or source.parent / line for line in read_lines(source)]
    if not all(map(is_image, photos)):
        raise UserError(f"{source} is not a list of photos: give it one photo's path on each line.")
    return photos


def _located(bases: list[Path], stated: str) -> Path | None:
    """Paths are written for another machine or working directory, so the longest ending that is here counts.

    An ending keeps a split's name that stands among the last three parts, or it could lead to another split.
    """
    path = PurePosixPath(str(stated).replace("\\", "/"))
    parts = [part for part in path.parts if part not in ("/", "..")]
    splits = (place for place in range(len(parts))[-3:] if split_named(parts[place]))
    endings = [parts[start:] for start in range(max(splits, default=len(parts) - 1) + 1)]
    places = (Path(os.path.normpath(base.joinpath(*ending))) for ending in (*endings, path.parts) for base in bases)
    return next(filter(Path.exists, places), None)


def _label_file(photo: Path) -> Path | None:
    """Under `labels` in place of the last `images`, or beside the photo."""
    beside = photo.with_suffix(".txt")
    apart = Path(re.sub(r"^(.*/|)images/", r"\1labels/", beside.as_posix()))
    return next(filter(Path.is_file, (apart, beside)), None)


def _rows(file: Path, names: Mapping[str, str], has_keypoints: bool) -> Iterator[Row]:
    """Keypoints after a box are passed over, and so is a detector's score at the end."""
    for number, line in enumerate(read_text(file).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            index, *values = map(float, line.split())
        except ValueError:
            index, values = 0, []
        values = values[: 4 if has_keypoints else len(values) // 2 * 2]
        if len(values) < 4 or not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
            raise UserError(
                f"Line {number} of {file} is not a box or a polygon: write the class's number, "
                "and then centre and size, or points, as shares of the photo from 0 to 1."
            )
        if (name := names.get(f"{index:g}")) is None:
            raise UserError(f"Line {number} of {file} has the class {index:g}, which has no name: add it to the names.")
        if name not in BACKGROUND:
            yield name, values


def _record(photo: Path, split: str, rows: list[Row]) -> Record:
    labels, instances = frozenset(name for name, _ in rows), []
    try:
        size = photo_size(photo)
    except UserError as error:
        return Record(photo, split, labels, fault=str(error))
    for name, shares in rows:
        values = [share * size[1 - place % 2] for place, share in enumerate(shares)]
        if len(values) == 4:
            x, y, width, height = values
            instances.append(Instance(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
        else:
            polygon = Polygons([array("d", values)])
            instances.append(Instance(name, polygon.box, polygon))
    return align_record(Record(photo, split, labels, tuple(instances)), size)
