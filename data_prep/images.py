"""Image files to arrays and back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from data_prep.errors import UserError
from data_prep.files import staged
from data_prep.records import VOID

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"compress_level": 1},
    ".jpg": {"quality": 95},
    ".webp": {"lossless": True},
}


@dataclass(frozen=True)
class Photo:
    """Upright RGB uint8 pixels, with what else of the file an edit keeps."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    profile: bytes | None = None


def is_image(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def list_images(path: Path) -> list[Path]:
    """`path` itself, or the image files directly inside it, by name."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    files = sorted(filter(is_image, path.iterdir()))
    if not files:
        raise UserError(f"{path} holds no photos ({', '.join(SUFFIXES)}).")
    return files


def read_photo(path: Path) -> Photo:
    with _upright(path) as image:
        profile = image.info.get("icc_profile")
        if image.mode == "CMYK" and profile:
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            return Photo(np.asarray(converted))
        if image.mode not in ("RGB", "RGBA", "P"):
            profile = None
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            layers = np.asarray(image.convert("RGBA"))
            return Photo(np.ascontiguousarray(layers[..., :3]), layers[..., 3], profile)
        return Photo(np.asarray(image.convert("RGB")), None, profile)


def photo_size(path: Path) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def require_rgb(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise UserError(f"The image must be an RGB uint8 array of shape (height, width, 3), not {found}.")


def checked_mask(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A caller's mask for `image`, as two-dimensional `mask_levels`."""
    if np.shape(mask) not in (image.shape[:2], (*image.shape[:2], 1)):
        raise UserError(
            f"The mask's shape is {np.shape(mask)}, but the photo's height and width are {image.shape[:2]}."
        )
    return mask_levels(np.asarray(mask)).reshape(image.shape[:2])


def read_mask(path: Path) -> np.ndarray:
    """A 0/1, 0/255, colour, palette or alpha mask as uint8, 0 on the background. Objects keep any numbers."""
    with _upright(path) as image:
        if image.mode == "P" and not any((image.getpalette() or [])[:3]) and "transparency" not in image.info:
            numbers = np.asarray(image)
            numbered = np.where(numbers == VOID, 0, numbers).astype(np.uint8)
            return numbered if numbered.any() else numbers
        if image.has_transparency_data and (alpha := np.asarray(image.convert("RGBA"))[..., 3]).min() == 0:
            return mask_levels(alpha > alpha.max() / 2)
        if image.mode in ("1", "L", "F") or image.mode.startswith("I"):
            return mask_levels(np.asarray(image))
        return np.asarray(image.convert("RGB")).max(axis=-1)


def mask_levels(mask: np.ndarray) -> np.ndarray:
    """A mask of any dtype as uint8. Integers that fit stay as they are; others are cut at half the largest."""
    if mask.dtype.kind in "iu" and mask.min() >= 0 and mask.max() <= 255:
        return mask.astype(np.uint8)
    return 255 * (mask > max(mask.max() / 2, 0)).astype(np.uint8)


def write_photo(path: Path, photo: Photo) -> None:
    """The format is the suffix's. JPEG has no alpha."""
    keeps_alpha = photo.alpha is not None and path.suffix != ".jpg"
    pixels = np.dstack([photo.pixels, np.asarray(photo.alpha)]) if keeps_alpha else photo.pixels
    with staged(path) as draft:
        Image.fromarray(pixels).save(draft, None, icc_profile=photo.profile, **_SAVE_OPTIONS[path.suffix])


def write_mask(path: Path, mask: np.ndarray) -> None:
    write_photo(path, Photo(mask.astype(bool).astype(np.uint8) * 255))


@contextmanager
def _upright(path: Path) -> Iterator[Image.Image]:
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        yield image


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
