"""A photo to a file of each format, strip by strip, so that it is copied once at most."""

import re
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from data_prep.metadata import PNG_SIGNATURE, exif_with, gamma_profile
from data_prep.photo import Photo
from editbase.errors import UserError

_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by channels
_PNG_FILTER_UP = 2
_EXIF = b"Exif\0\0"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_COLOUR_SEGMENTS = (b"ICC_PROFILE\0", b"Adobe")


def write_png(path: Path, photo: Photo) -> None:
    """Pillow has no 16-bit colour, and OpenCV would copy the photo twice."""
    first = _first_rows(photo, "PNG")
    (height, width), channels = photo.pixels.shape[:2], first.shape[2]
    header = struct.pack(">II5B", width, height, 8 * first.itemsize, _PNG_COLOUR_TYPES[channels], 0, 0, 0)
    chunks = {b"IHDR": header, **photo.chunks, b"eXIf": photo.exif.removeprefix(_EXIF)}
    if profile := _profile(photo, channels):
        chunks[b"iCCP"] = b"ICC Profile\0\0" + zlib.compress(profile)
    if photo.dpi:
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(dots / 0.0254) for dots in photo.dpi), 1)
    deflate, above = zlib.compressobj(1), np.zeros((1, first[0].nbytes), np.uint8)
    with path.open("wb") as file:
        file.write(PNG_SIGNATURE)
        for kind, content in chunks.items():
            if content:
                PngImagePlugin.putchunk(file, kind, content)
        for strip in photo.rows(deep=True, alpha=True):
            rows = np.ascontiguousarray(strip, strip.dtype.newbyteorder(">")).reshape(len(strip), -1).view(np.uint8)
            filtered = np.hstack([np.full((len(rows), 1), _PNG_FILTER_UP, np.uint8), np.diff(rows, 1, 0, above)])
            PngImagePlugin.putchunk(file, b"IDAT", deflate.compress(filtered.tobytes()))
            above = rows[-1:]
        PngImagePlugin.putchunk(file, b"IDAT", deflate.flush())
        PngImagePlugin.putchunk(file, b"IEND")


def write_tiff(path: Path, photo: Photo) -> None:
    """Uncompressed, at any depth."""
    first = next(photo.rows(deep=True, alpha=True))
    (height, width), channels = photo.pixels.shape[:2], first.shape[2]
    total = height * first[0].nbytes
    (exif := Image.Exif()).load(exif_with(photo.exif, photo.dpi))
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({tag: exif.get_ifd(tag) if tag in (IFD.Exif, IFD.GPSInfo) else exif[tag] for tag in exif})
    tags[Tag.ImageWidth], tags[Tag.ImageLength], tags[Tag.RowsPerStrip] = width, height, len(first)
    tags[Tag.SamplesPerPixel], tags[Tag.BitsPerSample] = channels, (8 * first.itemsize,) * channels
    tags[Tag.SampleFormat] = (1 + "uif".index(first.dtype.kind),) * channels
    tags[Tag.PhotometricInterpretation], tags[Tag.Compression] = 1 if channels < 3 else 2, 1
    tags[Tag.StripOffsets] = starts = tuple(range(0, total, first.nbytes))
    tags[Tag.StripByteCounts] = tuple(min(first.nbytes, total - start) for start in starts)
    if photo.alpha is not None:
        tags[Tag.ExtraSamples] = 2
    if profile := _profile(photo, channels, gamma=True):
        tags[Tag.InterColorProfile] = profile
    with path.open("wb") as file:
        tags.save(file)
        file.writelines(strip.tobytes() for strip in photo.rows(deep=True, alpha=True))


def write_jpeg(path: Path, photo: Photo) -> None:
    _save(path, photo, "JPEG", 65500, alpha=False, quality=95)


def write_webp(path: Path, photo: Photo) -> None:
    _save(path, photo, "WEBP", 16383, alpha=True, lossless=True, exact=True)


def write_bmp(path: Path, photo: Photo) -> None:
    _save(path, photo, "BMP", 2**31, alpha=False)


def write_heif(path: Path, photo: Photo, *, lossless: bool = False) -> None:
    deep = _first_rows(photo, "HEIF").itemsize > 1
    samples = np.concatenate(list(photo.rows(deep=True, alpha=True)))
    height, width, channels = samples.shape
    primaries, transfer = photo.chunks.get(b"cICP", (1, 13))[:2]
    pillow_heif.encode(
        ("L", "LA", "RGB", "RGBA")[channels - 1] + ";16" * deep,
        (width, height),
        samples.tobytes(),
        path,
        icc_profile=_profile(photo, channels, gamma=True),
        exif=exif_with(photo.exif, photo.dpi) or None,
        bit_depth=10 if photo.bits == 10 else 12,
        color_primaries=primaries,
        transfer_characteristics=transfer,
        **({"quality": -1, "chroma": 444, "matrix_coefficients": 0} if lossless else {"quality": 90}),
    )


ENCODERS: dict[str, Callable[[Path, Photo], None]] = {
    ".png": write_png,
    ".webp": write_webp,
    ".bmp": write_bmp,
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), write_jpeg),
    **dict.fromkeys((".tif", ".tiff"), write_tiff),
    **dict.fromkeys((".heic", ".heif", ".hif"), write_heif),
}
"""By suffix."""


def copy_jpeg(path: Path, jpeg: bytes, exif: bytes) -> None:
    """A JPEG's first picture without encoding it again, and with `exif` in place of all its metadata but colour."""
    parts, place = [jpeg[:2], b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif if exif else b""], 2
    while (marker := _JPEG_MARKER.search(jpeg, place)) and (kind := marker[0][1]) != 0xD9:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        segment = jpeg[marker.start() : end]
        parts.append(jpeg[place : marker.start()])
        if segment.startswith(b"JFIF\0", 4):  # it leads, less its thumbnail
            parts.insert(1, b"\xff\xe0\0\x10" + segment[4:16] + b"\0\0")
        elif kind < 0xE0 or segment.startswith(_JPEG_COLOUR_SEGMENTS, 4):
            parts.append(segment)
        place = end
    path.write_bytes(b"".join([*parts, jpeg[place : marker.start() if marker else None], b"\xff\xd9"]))


def _save(path: Path, photo: Photo, kind: str, longest: int, *, alpha: bool, **options: object) -> None:
    if max(photo.pixels.shape) > longest:
        raise UserError(f"{kind} holds no side over {longest:,} pixels: give --format png.")
    channels, top = next(photo.rows(deep=False, alpha=alpha)).shape[2], 0
    mode = "RGBA" if channels % 2 == 0 else "RGB" if channels == 3 or kind == "WEBP" else "L"
    image = Image.new(mode, photo.pixels.shape[1::-1])
    for strip in photo.rows(deep=False, alpha=alpha):
        image.paste(Image.fromarray(strip[..., 0] if channels == 1 else strip), (0, top))
        top += len(strip)
    options |= {"icc_profile": _profile(photo, len(mode), gamma=True), "exif": exif_with(photo.exif, photo.dpi)}
    image.save(path, kind, **options, **({"dpi": photo.dpi} if photo.dpi else {}))


def _first_rows(photo: Photo, kind: str) -> np.ndarray:
    if (first := next(photo.rows(deep=True, alpha=True))).dtype.kind != "u":
        raise UserError(f"{kind} cannot hold its {first.dtype} samples: give --format same.")
    return first


def _profile(photo: Photo, channels: int, *, gamma: bool = False) -> bytes | None:
    """The photo's, if it suits so many channels. With `gamma`, one stands in for a PNG's gamma."""
    profile = photo.profile or (gamma_profile(photo.chunks.get(b"gAMA", b"")) if gamma else None)
    return profile if profile and profile[16:20] == (b"GRAY" if channels < 3 else b"RGB ") else None
