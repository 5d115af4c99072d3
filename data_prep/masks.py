"""Masks as people draw and save them, from files and from Python, to one form: 0/255, or instance ids."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from data_prep.images import JPEG_FORMATS, opened, same_shape, upright_array, write_photo
from data_prep.photo import Photo
from data_prep.records import VOID
from data_prep.thresholds import foreground, has_instance_ids, neighbours, sample, soft_threshold
from editbase.errors import UserError

_LOSSY = (*JPEG_FORMATS, "HEIF", "AVIF")
_BLACK = 32  # a background up to this level is black
_NOISE = 12  # levels that compression may add to it
_FAINTEST = 0.1  # a mask of floats that stays below this is empty
_SAVED = "sceneedit", "changed pixels"  # a PNG text chunk's keyword and text


class Stroke(Protocol):
    """In a photo's pixels."""

    points: list[tuple[float, float]]
    width: float
    erase: bool


def checked_mask(mask: np.ndarray, image: np.ndarray, *, allow_whole: bool = False, ids: bool = False) -> np.ndarray:
    """A caller's mask at the size of `image`, as uint8. With `ids`, one that numbers over 255 objects is int32."""
    array = np.asarray(mask)
    if (
        array.dtype.kind not in "biuf"
        or not array.size
        or array.ndim < 2
        or array.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise UserError(f"The mask's shape is {array.shape} of {array.dtype}: give numbers of shape {image.shape[:2]}.")
    levels = scale_mask(mask_levels(array), image.shape[:2])
    if not allow_whole:
        require_part(levels)
    return levels if ids or levels.dtype == np.uint8 else _binary(levels > 0)


def read_mask(path: Path, *, invert: bool = False) -> np.ndarray:
    """A file's `mask_levels`. In a palette image, objects keep their numbers."""
    with opened(path) as image:
        lossy, colours = image.format in _LOSSY, np.reshape(image.getpalette() or [], (-1, 3))
        if image.mode == "P" and not (invert or image.has_transparency_data) and _numbers_objects(colours):
            numbers = upright_array(image)
            numbers[np.isin(numbers, np.flatnonzero(~colours.any(axis=1)))] = 0
            numbered = np.where(numbers == VOID, np.uint8(0), numbers)
            if not numbered.any() or has_instance_ids(numbered) or (numbered[numbered > 0] == numbered.max()).all():
                return numbered if numbered.any() else numbers
        array = _file_samples(image)
    if array.dtype.kind in "iu" and array.min() == array.max() <= _BLACK:  # a lifted black, with nothing drawn on it
        array[...] = 0
    try:
        return mask_levels(array, invert=invert, lossy=lossy)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _numbers_objects(palette: np.ndarray) -> bool:
    return bool(palette.size and not palette[0].any() and np.ptp(palette, axis=1).any())


def _file_samples(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")) or (image.mode in ("1", "L") and not image.has_transparency_data):
        return upright_array(image)
    return upright_array(image, lambda strip: strip.convert("RGBA" if image.has_transparency_data else "RGB"))


def mask_levels(mask: np.ndarray, *, invert: bool = False, lossy: bool = False) -> np.ndarray:
    """A grey, RGB or RGBA mask of any dtype as [height, width]: 0/255 or instance ids, in uint8 if they fit.

    The noise of a `lossy` format never passes for ids.
    """
    if mask.dtype.kind == "f" and not np.isfinite(mask).all():
        raise UserError("The mask holds NaN or infinity: replace those, as with numpy.nan_to_num.")
    mask = np.atleast_3d(mask)
    if mask.shape[2] == 1 and mask.dtype not in (np.uint8, bool) and not invert:
        numbers = np.maximum(mask[..., 0], 0)
        if numbers.max() > 255 and (numbers % 1 == 0).all() and has_instance_ids(numbers):
            numbers = np.searchsorted(np.union1d(numbers, [0]), numbers)
            return numbers.astype(np.uint8 if numbers.max() <= 255 else np.int32)
    mask = _as_uint8(mask)
    if mask.shape[2] == 4:
        return _layer_levels(mask[..., :3], mask[..., 3], invert, lossy)
    return _canvas_levels(mask, invert, lossy)


def _as_uint8(mask: np.ndarray) -> np.ndarray:
    """Whole numbers that fit stay as they are. Any others are scaled, so that the peak is 255."""
    if mask.dtype in (np.uint8, bool):
        return _binary(mask) if mask.dtype == bool else mask
    mask, peak = np.maximum(mask, 0), float(mask.max())
    if peak < _FAINTEST or (peak <= 255 and (mask % 1 == 0).all()):
        return mask.astype(np.uint8)
    return np.rint(mask * np.float32(255 / peak)).astype(np.uint8)


def _layer_levels(colours: np.ndarray, alpha: np.ndarray, invert: bool, lossy: bool) -> np.ndarray:
    """Transparency lies around strokes or a cut-out, or is where an eraser touched a canvas or a photo."""
    if not np.ptp(alpha):
        return _canvas_levels(colours if alpha.any() else alpha[..., None], invert, lossy)
    painted = _paint(alpha)
    seen, strength = sample(painted), _strength(sample(colours))
    if _is_photo(strength * seen):
        if seen.mean() > 0.5 and not invert:
            raise UserError(
                "The mask is a photo with transparent parts, which could mean either: give --invert-mask to edit "
                "those, or draw the mask in white on black."
            )
    elif (dark := strength[seen] <= _BLACK).any() and not dark.all():
        is_grey = not np.ptp(sample(colours)[seen], axis=-1).any()
        if seen.mean() > 0.5 or is_grey:
            backdrop = np.uint8(255 if invert and dark.mean() < 0.5 else 0)
            return _canvas_levels(np.where(painted[..., None], colours, backdrop), invert, lossy)
    return _binary(painted != invert)


def _canvas_levels(canvas: np.ndarray, invert: bool, lossy: bool) -> np.ndarray:
    """Of uint8 [height, width, 1 or 3]."""
    levels = _strength(canvas)
    is_grey = canvas.shape[2] == 1 or all(np.array_equal(levels, canvas[..., channel]) for channel in range(3))
    backdrop = np.median(sample(canvas), axis=(0, 1)).astype(np.uint8)
    if not (is_grey and not lossy and has_instance_ids(levels) and not _is_rough(levels)) and _is_photo(levels):
        raise UserError("The mask looks like a photo: draw it in white on black, or on a transparent layer of its own.")
    if invert and backdrop.max() > _BLACK:  # the strokes are whatever is not the paper
        distance = _strength(np.maximum(canvas, backdrop) - np.minimum(canvas, backdrop))
        return _binary(_paint(distance) & (distance > _NOISE))
    floor, inexact = int(backdrop.max()), lossy or not is_grey
    if 0 < floor <= _BLACK and (inexact or levels.min() == floor < levels.max()):
        levels = np.maximum(levels, floor) - np.uint8(floor)
    if inexact:
        marked = (levels > soft_threshold(levels) if is_grey else _paint(levels)) & (levels > _NOISE)
    elif levels.max() <= _NOISE and _is_rough(levels, 0):
        marked = np.zeros(levels.shape, bool)
    elif has_instance_ids(levels) and not invert:
        return levels
    else:
        marked = foreground(levels)
    return _binary(marked != invert)


def _strength(colours: np.ndarray) -> np.ndarray:
    """The brightest channel."""
    return reduce(np.maximum, np.moveaxis(colours, -1, 0))


def _paint(strength: np.ndarray) -> np.ndarray:
    """Colours and opacities differ from stroke to stroke, so they get a lower threshold than greys."""
    return strength > min(int(soft_threshold(strength)), int(strength.max()) // 4)


def _is_photo(levels: np.ndarray) -> bool:
    """Whether it has a photo's grain, or mostly mid-tones with no flat background."""
    counts = np.bincount(sample(levels).ravel(), minlength=256)
    is_toned = counts[_NOISE:-_NOISE].sum() > 0.7 * counts.sum() > 2 * counts.max()
    return bool(is_toned and np.count_nonzero(counts) > _BLACK) or _is_rough(levels)


def _is_rough(levels: np.ndarray, margin: int = _NOISE) -> bool:
    """Whether many pixels are brighter or darker than both their neighbours, away from black and from white."""
    centre, (left, right), _ = neighbours(levels)
    low, high = np.minimum(left, right), np.maximum(left, right)
    inner = (np.minimum(low, centre) > margin) & (centre <= 255 - margin)
    return int(np.count_nonzero(inner & ((centre < low) | (centre > high)))) > 0.05 * max(int(centre.size), 400)


def _binary(marked: np.ndarray) -> np.ndarray:
    return marked * np.uint8(255)


def scale_mask(levels: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """`mask_levels` at another height and width of the same shape. No thin stroke is lost."""
    if levels.shape == size:
        return levels
    if not same_shape(levels.shape, size):
        raise UserError(
            f"The mask's shape is {levels.shape}, but the photo's height and width are {size}: draw it on this photo."
        )
    if has_instance_ids(levels) or levels.dtype != np.uint8:
        return cv2.resize(levels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    shrinks = size[0] < len(levels)
    scaled = cv2.resize(_binary(levels > 0), size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return _binary(scaled > (0 if shrinks else 127))


def require_part(levels: np.ndarray) -> None:
    """Refuse a mask of nearly the whole photo, or of most of it and of its edges: it is likely the wrong way round."""
    share = np.count_nonzero(levels) / levels.size
    edges = np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]]) > 0
    if share > 0.85 or (share > 0.5 and edges.mean() > 0.7):
        raise UserError(
            f"The mask covers {share:.0%} of the photo. If it is dark on light, give --invert-mask (in Python, invert "
            "it); if that is meant, give --allow-whole-mask (allow_whole=True)."
        )


def mask_union(masks: Sequence[np.ndarray]) -> np.ndarray:
    """Of `mask_levels` of one size. If any has instance ids, all objects get ids of their own."""
    if len(masks) == 1:
        return masks[0]
    if not any(map(has_instance_ids, masks)):
        return _binary(reduce(np.logical_or, masks))
    union = np.zeros(masks[0].shape, np.int32)
    for mask in masks:
        objects = mask if has_instance_ids(mask) else cv2.connectedComponents(_binary(mask > 0))[1]
        np.add(objects, union.max(), out=union, where=objects > 0)
    return union


def draw_strokes(strokes: Sequence[Stroke], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Boolean masks of where a brush was last, and of where an eraser was."""
    canvas = np.zeros(size, np.uint8)
    for stroke in strokes:
        points = np.floor([*stroke.points[:1], *stroke.points]).astype(np.int32)
        cv2.polylines(
            canvas, [points], isClosed=False, color=(1 + stroke.erase,), thickness=max(round(stroke.width), 1)
        )
    return canvas == 1, canvas == 2


def write_mask(path: Path, mask: np.ndarray, *, dilated: bool = False) -> None:
    """As a 0/255 PNG. One that is `dilated` says so, and is not dilated again when it is given back."""
    chunks = {b"tEXt": "\0".join(_SAVED).encode()} if dilated else {}
    write_photo(path, Photo(_binary(mask.astype(bool, copy=False)), chunks=chunks))


def is_dilated(path: Path) -> bool:
    with opened(path) as image:
        return image.info.get(_SAVED[0]) == _SAVED[1]
