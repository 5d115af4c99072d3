"""labelme's own files: a JSON of shapes for each photo."""

import base64
import hashlib
import io
import json
from array import array
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from data_prep.readers.align import align_record
from data_prep.readers.coco import Polygons
from data_prep.readers.tree import Tree, read_text
from data_prep.records import BACKGROUND, Box, Dataset, Instance, Record, Segmentation
from editbase.errors import UserError
from editbase.files import atomic_path, cache_folder

_NO_AREA = "Photos with a point or a line, of which only the label is read"
_OUTLINES = ("polygon", "oriented_rectangle", "rotation")
_STROKES = ("point", "points", "line", "linestrip")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)

Part = tuple[Box, Segmentation | None]


@dataclass(frozen=True, slots=True)
class Patch:
    """A mask's PNG, and where its top left corner lies."""

    png: bytes
    corner: tuple[int, int]

    def draw(self, height: int, width: int) -> np.ndarray:
        canvas = Image.new("L", (width, height))
        canvas.paste(Image.open(io.BytesIO(self.png)).convert("L"), self.corner)
        return (np.asarray(canvas) > 0).astype(np.uint8)


@dataclass(frozen=True, slots=True)
class Group:
    parts: tuple[Segmentation, ...]

    def draw(self, height: int, width: int) -> np.ndarray:
        return np.max([part.draw(height, width) for part in self.parts], axis=0)


def is_labelme(file: Path) -> bool:
    """Its shapes may come after the embedded photo, but `imageData` then comes early."""
    if file.suffix.lower() != ".json":
        return False
    with file.open("rb") as stream:
        head = stream.read(1 << 16)
    return b'"imageData"' in head or (b'"shapes"' in head and (b'"points"' in head or b'"imagePath"' in head))


def read_labelme(tree: Tree, files: list[Path]) -> Dataset:
    records = []
    for file in files:
        text = read_text(file)
        try:
            document = json.loads(text)
            records.append(_record(_photo(tree, file, document), tree.split(file), document))
        except (KeyError, ValueError, TypeError, AttributeError, OSError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{file} is not a sound labelme file: {cause}. Save it again in labelme.") from error
    return Dataset.of(tree.root, "labelme", records)


def _photo(tree: Tree, file: Path, document: dict[str, Any]) -> Path:
    """One that is only in the JSON is unpacked into the cache."""
    stated = file.parent / document["imagePath"].replace("\\", "/")
    photo = stated if stated.stem == file.stem and stated.is_file() else tree.photo_of(file, stated.name) or stated
    if photo.is_file() or not document.get("imageData"):
        return photo
    content = base64.b64decode(document["imageData"])
    if not (photo := cache_folder() / "labelme" / hashlib.sha256(content).hexdigest()[:16] / stated.name).exists():
        with atomic_path(photo) as draft:
            draft.write_bytes(content)
    return photo


def _record(photo: Path, split: str, document: dict[str, Any]) -> Record:
    """Shapes of one label and `group_id` are one object. A flag that is set is a label."""
    labels = {name for name, is_set in (document.get("flags") or {}).items() if is_set}
    objects, notes = defaultdict(list), set()
    for number, shape in enumerate(document["shapes"]):
        if not (name := shape["label"].strip()):
            raise ValueError(f"its shape {number + 1} has no label")
        labels.add(name)
        if part := _part(shape):
            objects[name, number if shape.get("group_id") is None else str(shape["group_id"])].append(part)
        else:
            notes.add(_NO_AREA)
    instances = tuple(_instance(name, parts) for (name, _), parts in objects.items() if name not in BACKGROUND)
    record = Record(photo, split, frozenset(labels.difference(BACKGROUND)), instances, notes=tuple(notes))
    return align_record(record, (int(document.get("imageHeight") or 0), int(document.get("imageWidth") or 0)))


def _part(shape: dict[str, Any]) -> Part | None:
    """None for a shape with no area."""
    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
    if kind in _STROKES or (kind in _OUTLINES and len(points) < 3):
        return None
    if kind == "circle":
        centre, rim = points
        points = centre + np.linalg.norm(rim - centre) * np.column_stack([_CIRCLE.real, _CIRCLE.imag])
    (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if kind == "rectangle":
        return (x0, y0, x1, y1), None
    if kind == "mask":
        patch = Patch(base64.b64decode(shape["mask"]), (int(x0), int(y0)))
        width, height = Image.open(io.BytesIO(patch.png)).convert("L").size
        return (int(x0), int(y0), int(x0) + width, int(y0) + height), patch
    if kind not in (*_OUTLINES, "circle"):
        raise ValueError(f"the shape type {kind!r} is unknown")
    return (x0, y0, x1, y1), Polygons([array("d", points.ravel())])


def _instance(name: str, parts: list[Part]) -> Instance:
    x0, y0, x1, y1 = zip(*(box for box, _ in parts), strict=True)
    masks = tuple(mask for _, mask in parts if mask)
    return Instance(name, (min(x0), min(y0), max(x1), max(y1)), Group(masks) if masks else None)
