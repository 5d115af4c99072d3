"""The demo set: two kinds of drawn creature on a meadow, with boxes and masks. It shows the tools at work, no more."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from data_prep.geometry import bounding_box, resize_area
from data_prep.images import Photo, write_photo
from editbase.cache import cache_draft, method_key
from editbase.files import cache_folder

DEMO = "<demo>"
CLASSES = ("longneck", "puffball")
_SIZE = 128
_FINE = 3  # drawn this many times larger, for smooth edges


def demo_folder() -> Path:
    folder = cache_folder() / f"demo-{method_key(__name__).hex()[:12]}"
    if not folder.exists():
        with cache_draft(folder) as draft:
            write_demo(draft)
    return folder


def write_demo(folder: Path, train: int = 48, val: int = 12, seed: int = 0) -> None:
    """Write `train` and `val` pictures of each creature in COCO's layout."""
    rng = np.random.default_rng(seed)
    (folder / "annotations").mkdir(parents=True)
    for split, count in (("train", train), ("val", val)):
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for number in range(2 * count):
            pixels, mask = _scene(rng, CLASSES[number % 2])
            name = f"demo-{split}-{number:03d}.png"
            write_photo(folder / split / name, Photo(pixels))
            images.append({"id": number, "file_name": name, "width": _SIZE, "height": _SIZE})
            annotations.append({"id": number, "image_id": number, "category_id": number % 2 + 1, **_annotation(mask)})
        document = {
            "info": {"description": "sceneedit's demo set: drawn by code, not photographed"},
            "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, start=1)],
            "images": images,
            "annotations": annotations,
        }
        (folder / "annotations" / f"instances_{split}.json").write_text(json.dumps(document))


def _annotation(mask: np.ndarray) -> dict[str, Any]:
    x0, y0, x1, y1 = bounding_box(mask)
    code = rle.encode(np.asfortranarray(mask, np.uint8))
    segmentation = {"size": code["size"], "counts": code["counts"].decode()}
    return {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": int(mask.sum()), "iscrowd": 0, "segmentation": segmentation}


class _Pen:
    """Draws on a picture and its mask alike, in units of the creature's size, with y up from its feet."""

    def __init__(self, picture: np.ndarray, rng: np.random.Generator) -> None:
        side = len(picture)
        self.picture, self.mask = picture, np.zeros((side, side), np.uint8)
        self._feet = rng.uniform((0.38, 0.76), (0.62, 0.92)) * side
        self._size, self._facing = rng.uniform(0.45, 0.62) * side, rng.choice([-1, 1])

    def stroke(self, start: tuple[float, float], end: tuple[float, float], width: float, colour: np.ndarray) -> None:
        ends = [
            (self._feet + self._size * np.array([self._facing * x, -y])).astype(int).tolist() for x, y in (start, end)
        ]
        for canvas, ink in ((self.picture, colour.tolist()), (self.mask, 255)):
            cv2.line(canvas, ends[0], ends[1], ink, round(width * self._size))

    def dot(self, x: float, y: float, width: float, colour: np.ndarray) -> None:
        self.stroke((x, y), (x, y), width, colour)


def _scene(rng: np.random.Generator, creature: str) -> tuple[np.ndarray, np.ndarray]:
    side = _SIZE * _FINE
    rows, columns = np.mgrid[:side, :side] / side
    horizon = rng.uniform(0.35, 0.55) + 0.04 * np.sin(rng.uniform(3, 8) * columns + rng.uniform(0, 6))
    sky = rng.normal((135, 185, 235), 10) + 70 * rows[..., None]
    meadow = rng.normal((85, 150, 70), 12) + resize_area(rng.normal(0, 6, (12, 12)), side, side)[..., None]
    pen = _Pen(np.where((rows < horizon)[..., None], sky, meadow).clip(0, 255).astype(np.uint8), rng)
    (_longneck if creature == "longneck" else _puffball)(pen, rng)
    return resize_area(pen.picture, _SIZE, _SIZE), resize_area(pen.mask, _SIZE, _SIZE) > 127


def _longneck(pen: _Pen, rng: np.random.Generator) -> None:
    coat, spots, reach = rng.normal((228, 160, 55), 10), np.array([120, 65, 25]), rng.uniform(0.2, 0.3)
    for x in (-0.2, 0.12):
        pen.stroke((x, 0.4), (x + rng.uniform(-0.04, 0.04), 0.03), 0.07, coat)
    pen.stroke((-0.15, 0.42), (0.08, 0.45), 0.22, coat)
    pen.stroke((0.11, 0.48), (reach, 0.92), 0.1, coat)
    pen.stroke((reach, 0.94), (reach + 0.11, 0.91), 0.12, coat)
    for x in (-0.16, -0.04, 0.08):
        pen.dot(x, rng.uniform(0.4, 0.48), 0.07, spots)
    pen.dot(reach + 0.03, 0.95, 0.035, spots / 3)


def _puffball(pen: _Pen, rng: np.random.Generator) -> None:
    wool, skin = rng.normal(235, 6) + rng.normal(0, 3, 3), rng.normal(50, 6, 3)
    for x in (-0.2, 0.16):
        pen.stroke((x, 0.25), (x, 0.04), 0.09, skin)
    pen.stroke((-0.12, 0.42), (0.08, 0.42), 0.42, wool)
    for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False) + rng.uniform(0, 1):
        pen.dot(0.28 * np.cos(angle) - 0.02, 0.42 + 0.17 * np.sin(angle), 0.2, wool - rng.uniform(0, 18))
    height = rng.uniform(0.42, 0.58)
    pen.stroke((0.36, height), (0.43, height - 0.04), 0.2, skin)
    pen.dot(0.39, height + 0.02, 0.045, wool)
