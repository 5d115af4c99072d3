"""`eval_tf.py --inpaint`: random holes, filled by an in-painter and by OpenCV's two methods."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from data_prep.geometry import resize_area
from data_prep.images import Photo, read_photo, write_photo
from data_prep.records import Record
from data_prep.sampling import Draw
from editbase.sheets import contact_sheet
from editbase.tables import table
from editcore.inpaint.inpainter import Inpainter
from editcore.inpaint.samples import random_hole
from editcore.metrics.fidelity import Perceptual, fidelity_to

_SIZE, _RADIUS, _SHOWN = 256, 3, 8
_OPENCV = {"cv2 Telea": cv2.INPAINT_TELEA, "cv2 Navier-Stokes": cv2.INPAINT_NS}


def evaluate_fills(
    inpainter: Inpainter, records: Sequence[Record], seed: int, lpips: Path | None, sheet: Path | None
) -> dict[str, Any]:
    """Each photo's central square gets one random hole, which no method grows. The sheet shows the largest."""
    fill, perceptual = tf.function(inpainter.fill, autograph=False), Perceptual(_SIZE, lpips)
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in ("in-painter", *_OPENCV, "mean colour")}
    areas: list[float] = []
    shown: list[tuple[float, list[np.ndarray]]] = []
    for position, record in enumerate(tqdm(records, "Filling", unit="photo", mininterval=1)):
        photo, hole = _central_square(read_photo(record.path).pixels), random_hole(Draw(seed, position), _SIZE)
        holed, fidelity = photo * (1 - hole[..., None]), fidelity_to(photo, perceptual)
        fills = [fill(holed, hole > 0).numpy(), *(cv2.inpaint(holed, hole, _RADIUS, m) for m in _OPENCV.values())]
        fills.append(np.where(hole[..., None], np.uint8(photo[hole == 0].mean(axis=0).round()), photo))
        for rows, filled in zip(scores.values(), fills, strict=True):
            rows.append(fidelity(filled))
        areas.append(float(hole.mean()))
        shown = sorted([*shown, (areas[-1], [holed, *fills[:2]])], key=lambda pair: -pair[0])[:_SHOWN]
    if sheet:
        write_photo(sheet, Photo(contact_sheet(list(zip(*(column for _, column in shown), strict=True)), _SIZE)))

    means = {name: {key: float(np.mean([r[key] for r in rows])) for key in rows[0]} for name, rows in scores.items()}
    gain = 1 - means["in-painter"][perceptual.name] / min(means[name][perceptual.name] for name in _OPENCV)
    protocol = {"photos": len(records), "size": _SIZE, "seed": seed, "hole_share": float(np.mean(areas))}
    return protocol | {"distance": perceptual.name, "below_opencv": gain, "methods": means}


def describe_fills(result: dict[str, Any]) -> str:
    distance = result["distance"]
    rows = [
        [name, f"{m[distance]:.3f}", f"{m['psnr']:.2f}", f"{m['ssim']:.3f}"] for name, m in result["methods"].items()
    ]
    return (
        f"{table(['method', distance, 'PSNR', 'SSIM'], rows)}\n{result['photos']} photos, {result['hole_share']:.0%} "
        f"hole. The in-painter's distance is {result['below_opencv']:.1%} below the better of OpenCV's."
    )


def _central_square(photo: np.ndarray) -> np.ndarray:
    side = min(photo.shape[:2])
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    return resize_area(photo[top : top + side, left : left + side], _SIZE, _SIZE)
