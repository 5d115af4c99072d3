"""A photo in memory: the pixels that the editors see, and what else of its file an edit keeps."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import DTypeLike

BACKDROP = 255
"""The level that shows through transparency, wherever alpha cannot be kept."""
ALIGNMENT = 64
_INVISIBLE = 1 / 32  # of full opacity
_STRIP = 1 << 20  # pixels


@dataclass(frozen=True)
class Photo:
    """All arrays are upright."""

    pixels: np.ndarray
    """RGB uint8."""
    alpha: np.ndarray | None = None
    """uint8, or uint16 beside such `samples`."""
    profile: bytes | None = None
    samples: np.ndarray | None = None
    """[height, width, 1 or 3]: the file's own values, where `pixels` cannot hold them."""
    white: float = 255
    """The sample that a pixel of 255 stands for."""
    dpi: tuple[float, float] | None = None
    chunks: Mapping[bytes, bytes] = field(default_factory=dict)
    """Gamma and other facts, as PNG states them."""
    exif: bytes = b""
    bits: int = 8
    """Of a sample in the file."""

    def concealed(self) -> Photo:
        """With nothing in `pixels` that is invisible, so that no fill can bring it to light."""
        if self.alpha is None or not (hidden := self.alpha < int(_INVISIBLE * np.iinfo(self.alpha.dtype).max)).any():
            return self
        pixels = np.where(hidden[..., None], np.uint8(BACKDROP), self.pixels)
        return replace(self, pixels=pixels, samples=self.pixels if self.samples is None else self.samples)

    def edited(self, pixels: np.ndarray, changed: np.ndarray, opaque: np.ndarray | None = None) -> Photo:
        """With new `pixels` where they `changed`. The samples and alpha are changed in place, to save a copy."""
        if self.samples is not None:
            for rows in strips(*changed.shape):
                new = pixels[rows][changed[rows]] * (self.white / 255)
                new = new.mean(axis=-1, keepdims=True) if self.samples.shape[2] == 1 else new
                self.samples[rows][changed[rows]] = new if self.samples.dtype.kind == "f" else np.rint(new)
        if self.alpha is not None:
            _fill_alpha(self.alpha, changed)
            if opaque is not None:
                self.alpha[opaque] = np.iinfo(self.alpha.dtype).max
        return replace(self, pixels=pixels)

    def rows(self, *, deep: bool, alpha: bool) -> Iterator[np.ndarray]:
        """Strips [rows, width, channels] for a format that may lack depth, or alpha: then the photo is flattened."""
        source = np.atleast_3d(self.pixels if self.samples is None else self.samples)
        for rows in strips(*source.shape[:2]):
            strip = source[rows] if deep else to_uint8(source[rows], self.white)
            if self.alpha is not None:
                cover = self.alpha[rows, :, None] / np.float32(np.iinfo(self.alpha.dtype).max)
                layers = (
                    [strip, cover * np.iinfo(strip.dtype).max] if alpha else [BACKDROP * (1 - cover) + cover * strip]
                )
                strip = np.rint(np.dstack(layers)).astype(strip.dtype)
            yield strip


def aligned_empty(shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """`np.empty` on a boundary at which TensorFlow can read it in place."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def strips(height: int, width: int) -> Iterator[slice]:
    """Runs of rows, small enough to copy freely."""
    step = max(_STRIP // width, 1)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def to_uint8(samples: np.ndarray, white: float) -> np.ndarray:
    if samples.dtype == np.uint8:
        return samples
    return np.clip(np.nan_to_num(samples * np.float32(255 / white)) + 0.5, 0, 255).astype(np.uint8)


def _fill_alpha(alpha: np.ndarray, changed: np.ndarray) -> None:
    """In-paint it, so that it shows no old shape."""
    hole = changed.astype(np.uint8)
    for outline in cv2.findContours(hole, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        window = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
        if np.ptp(alpha[window]):
            alpha[window] = cv2.inpaint(alpha[window].copy(), hole[window].copy(), 1, cv2.INPAINT_NS)
