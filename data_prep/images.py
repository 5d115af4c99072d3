"""Image files to arrays and back."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageSequence, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from data_prep.depth import bit_depth, deep_colours, white_level
from data_prep.encoders import ENCODERS, copy_jpeg, write_heif, write_jpeg
from data_prep.metadata import colour_chunks, dpi_of, exif_with, orientation_of, read_png_chunks
from data_prep.photo import Photo, aligned_empty, strips, to_uint8
from editbase.errors import UserError
from editbase.files import atomic_path

SUFFIXES = (*ENCODERS, ".gif", ".avif")
MAX_PIXELS = 250_000_000
"""Of a photo. The largest cameras make 200 million."""
JPEG_FORMATS = ("JPEG", "MPO")
"""Pillow's names. The second has previews, gain maps or the like behind its picture, which are never read."""
_SLACK = 1.5  # pixels by which rounding may have moved a resized photo's side

pillow_heif.register_heif_opener()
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
    with opened(path) as image:
        profile, dpi, chunks = image.info.get("icc_profile"), dpi_of(image), colour_chunks(image)
        if (bits := bit_depth(image, path)) > 8 or image.mode.startswith(("I", "F")):
            samples, alpha = _deep_layers(image, path, bits)
        elif image.mode == "CMYK" and profile:
            to_srgb = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "CMYK", "RGB")
            samples, alpha, profile = upright_array(image, to_srgb.apply), None, None
        else:
            mode = "L" if profile and image.mode in ("L", "LA") else "RGB"  # a grey profile suits only grey samples
            layers = upright_array(image, lambda strip: strip.convert(mode + "A" * image.has_transparency_data))
            samples, alpha = _split_alpha(layers)
    if samples.dtype == np.uint8 and samples.shape[2] == 3:
        return Photo(samples, alpha, profile, dpi=dpi, chunks=chunks)
    white = white_level(samples, bits)
    pixels = aligned_empty((*samples.shape[:2], 3), np.uint8)
    for rows in strips(*samples.shape[:2]):
        pixels[rows] = to_uint8(samples[rows], white)
    return Photo(pixels, alpha, profile, samples, white, dpi, chunks, bits=bits)


def _deep_layers(image: Image.Image, path: Path, bits: int) -> tuple[np.ndarray, np.ndarray | None]:
    if not image.mode.startswith(("I", "F")):
        return _split_alpha(apply_orientation(deep_colours(image, path), _pending_orientation(image)))
    grey = upright_array(image)
    if grey.dtype.kind != "f" and grey.min() >= 0 and grey.max() <= 65535:
        grey = grey.astype(np.uint16, copy=False)
    if image.format == "TIFF" and bits == 12:
        grey <<= 4
    key = image.info.get("transparency")
    return grey[..., None], None if key is None else (grey != key) * np.uint16(65535)


def _split_alpha(layers: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if (layers := np.atleast_3d(layers)).shape[2] % 2:
        return layers, None
    return layers[..., :-1].copy(), layers[..., -1].copy()


def upright_array(image: Image.Image, convert: Callable[[Image.Image], Image.Image] = Image.Image.copy) -> np.ndarray:
    """An `opened` image's pixels, converted and turned strip by strip, so that they are copied only once."""
    orientation = _pending_orientation(image)
    image.load()
    (width, height), pixel = image.size, np.asarray(convert(image.crop((0, 0, 1, 1))))
    size = Header((height, width), orientation).size
    upright = aligned_empty((*size, *pixel.shape[2:]), pixel.dtype.newbyteorder("="))
    flipped = _flipped(upright, orientation)
    stored = flipped.swapaxes(0, 1) if orientation > 4 else flipped
    for rows in strips(height, width):
        stored[rows] = np.asarray(convert(image.crop((0, rows.start, width, rows.stop))))
    return upright


def _pending_orientation(image: Image.Image) -> int:
    return 1 if image.format == "TIFF" else orientation_of(image)  # a TIFF is turned as it is decoded


def read_header(path: Path) -> Header:
    with opened(path) as image:
        if image.format == "TIFF":
            return Header((image.getexif()[Tag.ImageLength], image.getexif()[Tag.ImageWidth]), orientation_of(image))
        return Header((image.height, image.width), orientation_of(image))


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
    return np.ascontiguousarray(_flipped(stored.swapaxes(0, 1) if orientation > 4 else stored, orientation))


def _flipped(array: np.ndarray, orientation: int) -> np.ndarray:
    return np.flip(array, ((), 1, (0, 1), 0)[(orientation - 1) % 4])


def same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether one height and width is the other, scaled."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= _SLACK * max(*first, *second)


def require_rgb(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise UserError(f"The image must be an RGB uint8 array of shape (height, width, 3), not {found}.")


def write_photo(path: Path, photo: Photo) -> None:
    """The format is the suffix's. In one without alpha, the photo is flattened."""
    with atomic_path(path) as draft:
        ENCODERS[path.suffix.lower()](draft, photo)


def write_unchanged(path: Path, photo: Photo, source: Path) -> None:
    """`write_photo` for one that is still as it was read from `source`, with no further loss in a lossy format."""
    encoder = ENCODERS[path.suffix.lower()]
    with opened(source) as image:
        is_jpeg, orientation = image.format in JPEG_FORMATS, orientation_of(image)
    with atomic_path(path) as draft:
        if encoder is write_jpeg and is_jpeg:
            dpi = photo.dpi[::-1] if photo.dpi and orientation > 4 else photo.dpi
            copy_jpeg(draft, source.read_bytes(), exif_with(photo.exif, dpi, orientation))
        elif encoder is write_heif:
            write_heif(draft, photo, lossless=True)
        else:
            encoder(draft, photo)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """A file of one picture. Whatever goes wrong in reading it becomes a `UserError` that names it."""
    too_large = f"Cannot read {path}: it has over {MAX_PIXELS:,} pixels, which is the limit; scale it down."
    try:
        # Given a name, Pillow would map a raw TIFF into memory, and scramble one that is stored on its side.
        with path.open("rb") as file, closing(Image.open(file)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            _require_one_picture(image)
            if image.format == "PNG":
                read_png_chunks(image, file)
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    except FileNotFoundError as error:
        raise UserError(f"{path} is missing.") from error
    except UnidentifiedImageError as error:
        raise UserError(f"Cannot read {path}: it is not an image in a known format; save it as PNG or JPEG.") from error
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError, ImageCms.PyCMSError) as error:
        raise UserError(f"Cannot read {path}: {' '.join(str(error).split())}.") from error


def _require_one_picture(image: Image.Image) -> None:
    several = image.format not in JPEG_FORMATS and getattr(image, "is_animated", False)
    if image.format == "TIFF":  # its pages may be previews
        first, *others = (page.getexif().get(Tag.NewSubfileType, 0) & 1 for page in ImageSequence.Iterator(image))
        if first:
            raise ValueError("it starts with a preview, as a camera's raw file does; export it as TIFF or JPEG")
        image.seek(0)
        several = not all(others)
    if several:
        raise ValueError("it is an animation or has several pages; save each picture as a file of its own")
