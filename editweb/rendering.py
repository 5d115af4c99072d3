"""Pictures and masks as files for the screen."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from data_prep.geometry import Window, bounding_box, resize_area, scaled_size
from editbase.errors import UserError

_MASK_SIDE = 1600


def picture_file(pixels: np.ndarray, profile: bytes | None, box: Window | None, side: int) -> tuple[bytes, str]:
    """A part of the picture, shrunk to fit `side`, and its media type. A box that needs no shrinking is exact."""
    if box is not None:
        x0, y0, x1, y1 = box
        if not (0 <= x0 < x1 <= pixels.shape[1] and 0 <= y0 < y1 <= pixels.shape[0]):
            raise UserError(f"The box must lie in the photo, which is {pixels.shape[1]} × {pixels.shape[0]}.")
        pixels = pixels[y0:y1, x0:x1]
    kind = "png" if box and max(pixels.shape[:2]) <= side else "jpeg"
    options = {"compress_level": 1} if kind == "png" else {"quality": 92}
    in_colour = profile if profile and profile[16:20] == b"RGB " else None
    Image.fromarray(_within(pixels, side)).save(file := io.BytesIO(), kind, icc_profile=in_colour, **options)
    return file.getvalue(), f"image/{kind}"


def mask_overlay(mask: np.ndarray) -> dict[str, object] | None:
    """The box around a uint8 mask, and the mask there as the alpha of a PNG in base 64."""
    if not mask.any():
        return None
    x0, y0, x1, y1 = box = bounding_box(mask)
    alpha = _within(mask[y0:y1, x0:x1], _MASK_SIDE)
    file = cv2.imencode(".png", cv2.merge([alpha] * 4))[1]
    return {"box": box, "png": base64.b64encode(file.tobytes()).decode()}


def _within(image: np.ndarray, side: int) -> np.ndarray:
    """Whole factors go first, as OpenCV is several times quicker at them."""
    size = scaled_size(image, min(side / max(image.shape[:2]), 1))
    if (factor := min(image.shape[0] // size[0], image.shape[1] // size[1])) > 1:
        image = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return resize_area(image, *size)
