"""Contact sheets."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

_GAP = 2


def contact_sheet(rows: Sequence[Sequence[np.ndarray]], tile: int = 128) -> np.ndarray:
    """Rows of RGB images, or of masks in [0, 1], as one picture. Each is fitted whole into a square."""
    pitch = tile + _GAP
    sheet = Image.new("RGB", (max(map(len, rows)) * pitch - _GAP, len(rows) * pitch - _GAP), "white")
    for row, images in enumerate(rows):
        for column, image in enumerate(images):
            picture = Image.fromarray(np.round(image * 255).astype(np.uint8) if image.ndim == 2 else image)
            width, height = (max(round(side * tile / max(picture.size)), 1) for side in picture.size)
            corner = column * pitch + (tile - width) // 2, row * pitch + (tile - height) // 2
            sheet.paste(picture.resize((width, height)), corner)
    return np.asarray(sheet)


def tile_of(sheet: np.ndarray, row: int, column: int, tile: int) -> np.ndarray:
    return sheet[row * (tile + _GAP) :, column * (tile + _GAP) :][:tile, :tile]


def captioned(image: np.ndarray, lines: Iterable[str]) -> np.ndarray:
    """A copy of an RGB image with text in its top left corner."""
    picture = Image.fromarray(image)
    ImageDraw.Draw(picture).multiline_text((3, 1), "\n".join(lines), "white", stroke_width=1, stroke_fill="black")
    return np.asarray(picture)
