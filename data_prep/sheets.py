"""Contact sheets."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from data_prep.geometry import resized

_GAP = 2


def contact_sheet(rows: Sequence[Sequence[np.ndarray]], tile: int = 128) -> np.ndarray:
    """Rows of RGB images, or of masks in [0, 1], as one picture. Each is fitted whole into a square."""
    sheet = np.full((len(rows) * (tile + _GAP), max(map(len, rows)) * (tile + _GAP), 3), 255, np.uint8)
    for row, images in enumerate(rows):
        for column, image in enumerate(images):
            if image.ndim == 2:
                image = np.dstack([np.round(image * 255).astype(np.uint8)] * 3)
            height, width = (max(round(side * tile / max(image.shape[:2])), 1) for side in image.shape[:2])
            top, left = row * (tile + _GAP) + (tile - height) // 2, column * (tile + _GAP) + (tile - width) // 2
            sheet[top : top + height, left : left + width] = resized(image, height, width)
    return sheet[:-_GAP, :-_GAP]


def tile_of(sheet: np.ndarray, row: int, column: int, tile: int) -> np.ndarray:
    return sheet[row * (tile + _GAP) :, column * (tile + _GAP) :][:tile, :tile]


def captioned(image: np.ndarray, lines: Iterable[str]) -> np.ndarray:
    """A copy of an RGB image with text in its top left corner."""
    picture = Image.fromarray(image)
    ImageDraw.Draw(picture).multiline_text((3, 1), "\n".join(lines), "white", stroke_width=1, stroke_fill="black")
    return np.asarray(picture)
