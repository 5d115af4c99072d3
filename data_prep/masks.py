"""Mask files to arrays and back."""

from pathlib import Path

import numpy as np

from data_prep.images import Photo, opened_upright, write_photo
from data_prep.records import VOID
from data_prep.thresholds import foreground, has_instance_ids  # noqa: F401
from editbase.errors import UserError

MAX_INSTANCE_ID = 127
"""A mask whose values stay within this may number its objects."""


def checked_mask(mask: np.ndarray, image: np.ndarray, *, allow_whole: bool = False, ids: bool = False) -> np.ndarray:
    """A caller's mask for `image`, as two-dimensional `mask_levels`."""
    if np.shape(mask) not in (image.shape[:2], (*image.shape[:2], 1)):
        raise UserError(
            f"The mask's shape is {np.shape(mask)}, but the photo's height and width are {image.shape[:2]}."
        )
    return mask_levels(np.asarray(mask)).reshape(image.shape[:2])


def read_mask(path: Path) -> np.ndarray:
    """A 0/1, 0/255, colour, palette or alpha mask as uint8, 0 on the background. Objects keep any numbers."""
    with opened_upright(path) as image:
        if image.mode == "P" and not any((image.getpalette() or [])[:3]) and "transparency" not in image.info:
            numbers = np.asarray(image)
            numbered = np.where(numbers == VOID, 0, numbers).astype(np.uint8)
            return numbered if numbered.any() else numbers
        if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() == 0:
            return mask_levels(alpha > alpha.max() / 2)
        if image.format == "JPEG":  # its noise must not pass for objects' numbers
            return _cut(np.asarray(image.convert("RGB")).max(axis=-1))
        if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
            return mask_levels(np.asarray(image))
        colours = np.asarray(image.convert("RGB"))
        return _cut(colours.max(axis=-1)) if np.ptp(colours, axis=-1).any() else colours[..., 0]


def mask_levels(mask: np.ndarray) -> np.ndarray:
    """A mask of any dtype as uint8. Integers that fit stay as they are; others are cut at half the largest."""
    if mask.dtype.kind in "iu" and mask.min() >= 0 and mask.max() <= 255:
        return mask.astype(np.uint8)
    return _cut(mask)


def _cut(mask: np.ndarray) -> np.ndarray:
    return 255 * (mask > max(mask.max() / 2, 0)).astype(np.uint8)


def write_mask(path: Path, mask: np.ndarray) -> None:
    write_photo(path, Photo(mask.astype(bool).astype(np.uint8) * 255))
