"""Samples of more than 8 bits, which Pillow would cut short."""

from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image
from PIL.ExifTags import Base as Tag

_TWELVE_BITS = 4095


def bit_depth(image: Image.Image, path: Path) -> int:
    """Of one sample, or 8 if it has fewer."""
    if image.format in ("PNG", "AVIF"):
        with path.open("rb") as file:
            head = file.read(1 << 14)
        if image.format == "PNG":
            return max(head[24], 8)
        flags = int.from_bytes(head.partition(b"av1C")[2][2:3])
        return 8 if not flags & 0x40 else 12 if flags & 0x20 else 10
    if image.format == "TIFF":
        return max(int(np.max(image.getexif().get(Tag.BitsPerSample, 1))), 8)
    return image.info.get("bit_depth", 8)


def deep_colours(image: Image.Image, path: Path) -> np.ndarray:
    """RGB or RGBA uint16 at full scale. As with Pillow, a TIFF comes upright, and any other file as it is stored."""
    if image.format == "HEIF":
        return np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    if (
        image.mode not in ("RGB", "RGBA", "LA")
        or tags.get(Tag.PlanarConfiguration) == 2
        or 1 in np.ravel(tags.get(Tag.ExtraSamples, ()))
    ):
        raise ValueError("it has 16 bits in CMYK, in planes or with premultiplied alpha; save it as a 16-bit PNG")
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.dtype != np.uint16:
        raise ValueError("it is damaged, or of a rare kind; save it again as a 16-bit PNG")
    if image.format == "AVIF":
        np.left_shift(samples, 16 - bit_depth(image, path), out=samples)
    if samples.ndim == 2:
        return samples
    cv2.cvtColor(samples, cv2.COLOR_BGR2RGB if samples.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, samples)
    return samples if image.has_transparency_data else samples[..., :3]


def white_level(samples: np.ndarray, bits: int) -> float:
    """The sample that is white. Cameras and scanners store 12 bits in 16 without scaling them."""
    if samples.dtype == np.uint8:
        return 255
    if samples.dtype == np.uint16:
        return _TWELVE_BITS if bits >= 16 and samples.max() <= _TWELVE_BITS else 65535
    peak = float(samples.max(where=np.isfinite(samples), initial=0))
    return 1 if peak <= 1 else max(peak, 255)
