"""Images whose pixels are numbers: of objects in Pascal VOC, or of classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.images import opened
from data_prep.records import VOID
from editbase.errors import UserError


def _voc_colour(number: int) -> int:
    """As 0xRRGGBB. The number's bits are dealt out to the three channels in turn, from their highest bit down."""
    return sum((number >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


_NUMBERS = {0x010101 * number: number for number in range(256)} | {_voc_colour(number): number for number in range(256)}


@dataclass(frozen=True, slots=True)
class PaletteEntry:
    """One object of a palette PNG, in which objects are numbered from 1 in the order of their XML file."""

    path: Path
    number: int

    def draw(self, height: int, width: int) -> np.ndarray:
        if (numbers := read_numbers(self.path)).shape != (height, width):
            raise UserError(f"{self.path} is not a palette image of its photo's size, {width}×{height}.")
        return np.where(numbers == VOID, VOID, numbers == self.number).astype(np.uint8)


def read_numbers(file: Path) -> np.ndarray:
    """A palette or grey image's own values. One that was saved as RGB must be grey, or in VOC's colours."""
    with opened(file) as image:
        if len(image.getbands()) == 1:
            return np.asarray(image)
        packed = np.asarray(image.convert("RGB")) @ [1 << 16, 1 << 8, 1]
    colours, places = np.unique(packed, return_inverse=True)
    if odd := [colour for colour in colours.tolist() if colour not in _NUMBERS]:
        raise UserError(
            f"{file} has the colour #{odd[0]:06x}, which is not VOC's: save it as a palette PNG of numbers."
        )
    return np.array([_NUMBERS[colour] for colour in colours.tolist()], np.uint8)[places]
