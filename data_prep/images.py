"""Image files to arrays and back."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin, UnidentifiedImageError

from editbase.errors import UserError
from editbase.files import atomic_path

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".jfif", ".gif", ".avif", ".heic")
MAX_PIXELS = 250_000_000
"""Of a photo. The largest cameras make 200 million."""
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    ".jpg": {"quality": 95},
    ".webp": {"lossless": True},
}
_QUICK_PNG = (cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)
_TO_OPENCV = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}
_PNG_HEADER = 33  # bytes

# Pillow's own guard would stop below the largest cameras.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Header(NamedTuple):
    stored_size: tuple[int, int]
    orientation: int
    """EXIF's, from 1 to 8. Above 4, the photo is stored on its side."""

    @property
    def size(self) -> tuple[int, int]:
        """The upright height and width."""
        return self.stored_size[::-1] if self.orientation > 4 else self.stored_size


@dataclass(frozen=True)
class Photo:
    """Upright RGB uint8 pixels, with what else of the file an edit keeps."""

    pixels: np.ndarray
    alpha: np.ndarray | None = None
    profile: bytes | None = None


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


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
    with opened_upright(path) as image:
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
        if image.mode == "F":
            levels = np.nan_to_num(np.asarray(image))
            image = Image.fromarray(np.clip(levels * (255 if levels.max() <= 1 else 1) + 0.5, 0, 255).astype(np.uint8))
        if image.has_transparency_data:
            layers = np.asarray(image.convert("RGBA"))
            return Photo(np.ascontiguousarray(layers[..., :3]), layers[..., 3], profile)
        return Photo(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), None, profile)


def read_header(path: Path) -> Header:
    with opened(path) as image:
        # Pillow turns a TIFF as it opens it. It would decode a PNG to look for EXIF data behind the pixels.
        has_exif = image.format != "TIFF" and (image.format != "PNG" or "exif" in image.info)
        orientation = image.getexif().get(ExifTags.Base.Orientation) if has_exif else 1
        return Header((image.height, image.width), orientation if orientation and orientation in range(9) else 1)


def photo_size(path: Path) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    return read_header(path).size


def verify_photo(path: Path) -> None:
    """Decode it to its end; a JPEG at an eighth of its size, which is quicker."""
    with opened(path) as image:
        image.draft(None, (1, 1))
        image.load()


def apply_orientation(stored: np.ndarray, orientation: int) -> np.ndarray:
    """An array that lies as a photo with this EXIF orientation is stored, turned as that photo is shown."""
    turned = stored.swapaxes(0, 1) if orientation > 4 else stored
    return np.ascontiguousarray(np.flip(turned, ((), 1, (0, 1), 0)[(orientation - 1) % 4]))


def require_rgb(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise UserError(f"The image must be an RGB uint8 array of shape (height, width, 3), not {found}.")


def write_photo(path: Path, photo: Photo) -> None:
    """The format is the suffix's. JPEG has no alpha."""
    keeps_alpha = photo.alpha is not None and path.suffix != ".jpg"
    pixels = np.dstack([photo.pixels, np.asarray(photo.alpha)]) if keeps_alpha else photo.pixels
    with atomic_path(path) as draft:
        if path.suffix == ".png":
            _write_png(draft, pixels, photo.profile)
        else:
            Image.fromarray(pixels).save(draft, None, icc_profile=photo.profile, **_SAVE_OPTIONS[path.suffix])


def _write_png(path: Path, pixels: np.ndarray, profile: bytes | None) -> None:
    """OpenCV is twice as quick at it as Pillow, but its library turns down some profiles that cameras write."""
    ordered = cv2.cvtColor(pixels, _TO_OPENCV[pixels.shape[2]]) if pixels.ndim == 3 else pixels
    encoded = cv2.imencode(".png", ordered, _QUICK_PNG)[1].data
    with path.open("wb") as file:
        file.write(encoded[:_PNG_HEADER])
        if profile:
            PngImagePlugin.putchunk(file, b"iCCP", b"ICC Profile\0\0", zlib.compress(profile))
        file.write(encoded[_PNG_HEADER:])


@contextmanager
def opened_upright(path: Path) -> Iterator[Image.Image]:
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        yield image


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong in reading it becomes a `UserError` that names it."""
    too_large = f"Cannot read {path}: it has over {MAX_PIXELS:,} pixels, which is the limit."
    try:
        # Given a name, Pillow would map a raw TIFF into memory, and scramble one that is stored on its side.
        with path.open("rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    except FileNotFoundError as error:
        raise UserError(f"{path} is missing.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"Cannot read {path}: it is not an image in a known format.") from error
    except (OSError, SyntaxError, ValueError, ImageCms.PyCMSError) as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
