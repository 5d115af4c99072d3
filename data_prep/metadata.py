"""What a file says beside its pixels: orientation, resolution, colour and EXIF."""

import io
import struct
from collections.abc import Iterator
from numbers import Real
from typing import IO, Any

from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
_TEXT_CHUNKS = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
_KEPT = (Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright, Tag.ImageDescription)
_DROPPED = (
    *(Tag.MakerNote, Tag.UserComment, IFD.Interop, Tag.ExifImageWidth, Tag.ExifImageHeight),
    *(Tag.SubjectLocation, 0x9214),  # the second is the subject's area
)
_LONGEST_VALUE = 256  # bytes; anything longer might be a picture
_PER_INCH = {2: 1, 3: 2.54}  # by EXIF's resolution unit
_SRGB_GAMMA = 45455


def read_png_chunks(image: Image.Image, file: IO[bytes]) -> None:
    """Complete `image.info` with what stands behind the pixels, which Pillow would decode them to reach."""
    stream, image.info["chunks"] = PngImagePlugin.PngStream(file), {}
    for kind, length in _png_chunks(file):
        if kind in _COLOUR_CHUNKS:
            image.info["chunks"][kind] = file.read(length)
        elif kind in _TEXT_CHUNKS:
            stream.call(kind, file.tell(), length)
    image.info.update(stream.im_info)


def _png_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's kind and length, with `file` at its content."""
    place = file.seek(len(PNG_SIGNATURE))
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        yield head[4:], (length := int.from_bytes(head[:4]))
        place = file.seek(place + length + 12)


def orientation_of(image: Image.Image) -> int:
    """EXIF's, from 1 to 8, be it stated there or in XMP. A HEIF file's decoder has applied its own."""
    orientation = _exif(image).get(Tag.Orientation)
    return int(orientation) if orientation and orientation in range(9) else 1


def dpi_of(image: Image.Image) -> tuple[float, float] | None:
    """Across and down the upright photo. Pillow makes one up for a JPEG or TIFF that states none."""
    exif, dpi = _exif(image), image.info.get("dpi")
    if image.format not in ("PNG", "BMP") and image.info.get("jfif_unit") not in (1, 2):
        unit = _PER_INCH.get(exif.get(Tag.ResolutionUnit, 2), 0)
        dpi = [unit * exif.get(tag, 0) for tag in (Tag.XResolution, Tag.YResolution)]
    if not dpi or not all(isinstance(value, Real) and 0 < float(value) < 65536 for value in dpi):
        return None
    across, down = map(float, dpi)
    return (down, across) if orientation_of(image) > 4 else (across, down)


def colour_chunks(image: Image.Image) -> dict[bytes, bytes]:
    """A PNG's gamma and primaries, or those of a HEIF file that are not sRGB's, in PNG's terms."""
    nclx = image.info.get("nclx_profile", {})
    primaries, transfer = nclx.get("color_primaries", 2), nclx.get("transfer_characteristics", 2)  # 2 is unspecified
    if primaries > 2 or transfer in (16, 18):
        return {b"cICP": bytes([primaries, 13 if transfer == 2 else transfer, 0, 1])}
    return dict(image.info.get("chunks", {}))


def gamma_profile(chunk: bytes) -> bytes | None:
    """A PNG's gamma as an ICC profile, for other formats: sRGB's, with a power for its curve. None for sRGB's gamma."""
    if not (gamma := int.from_bytes(chunk)) or abs(gamma - _SRGB_GAMMA) < 500:
        return None
    profile = io.BytesIO(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile.seek(profile.getvalue().index(b"para") + 8)
    profile.write(struct.pack(">HHI", 0, 0, round(65536 * 100_000 / gamma)))
    return profile.getvalue()


def kept_exif(image: Image.Image) -> bytes:
    """Date, camera and place, with nothing that could show what was removed."""
    exif, kept = _exif(image), Image.Exif()
    kept.update({tag: exif[tag] for tag in _KEPT if tag in exif})
    for directory in (IFD.Exif, IFD.GPSInfo):
        if entries := {tag: value for tag, value in exif.get_ifd(directory).items() if _is_harmless(tag, value)}:
            kept[directory] = entries
    return kept.tobytes() if kept else b""


def exif_with(exif: bytes, dpi: tuple[float, float] | None, orientation: int = 1) -> bytes:
    """`exif`, with these facts too. It is empty if there is nothing to say."""
    (tags := Image.Exif()).load(exif)
    if dpi:
        tags.update({Tag.XResolution: dpi[0], Tag.YResolution: dpi[1], Tag.ResolutionUnit: 2})
    if orientation > 1:
        tags[Tag.Orientation] = orientation
    return tags.tobytes() if tags else b""


def _is_harmless(tag: int, value: Any) -> bool:
    return tag not in _DROPPED and not (isinstance(value, bytes | str | tuple) and len(value) > _LONGEST_VALUE)


def _exif(image: Image.Image) -> Image.Exif:
    return Image.Image.getexif(image)  # a PNG's own method would decode it
