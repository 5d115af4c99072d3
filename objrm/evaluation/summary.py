"""The figures of Shetty's tables, from the trials. Nothing here imports TensorFlow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from data_prep.records import VOID
from editbase.tables import table
from editcore.metrics.results import Result, Table, require_alike

_IOU_SIDE = 32


@dataclass(frozen=True)
class Trial:
    """One class removed from one photo."""

    name: str
    detected: bool
    """Whether the judge saw the class before the edit."""
    gone: bool
    """Whether it does not see it after."""
    others: int
    lost: int
    """How many of the photo's `others` classes the judge saw before the edit, and not after."""
    area: float
    changed_area: float
    overlap: tuple[int, int] | None
    """Intersection and union with the human mask, if there is one."""
    fidelity: dict[str, float]
    """Empty if the edit changed nothing."""


def overlap(mask: np.ndarray, truth: np.ndarray) -> tuple[int, int]:
    """Intersection and union on a grid of 32 cells a side, as in the paper. `VOID` pixels count for neither mask."""
    ours, theirs = (
        cv2.resize(pixels.astype(np.float32), (_IOU_SIDE, _IOU_SIDE), interpolation=cv2.INTER_AREA) >= 0.5
        for pixels in ((mask > 0) & (truth != VOID), truth == 1)
    )
    return int((ours & theirs).sum()), int((ours | theirs).sum())


def summarise(trials: Sequence[Trial]) -> dict[str, Any]:
    """Shares pooled over the trials; the same for each class; and their means over the classes."""
    classes = {name: _pooled([t for t in trials if t.name == name]) for name in sorted({t.name for t in trials})}
    pooled = _pooled(trials)
    del pooled["iou"]
    means = {key: _mean(row[key] for row in classes.values()) for key in ("success", "iou")}
    return pooled | {"class_mean_success": means["success"], "miou": means["iou"], "classes": classes}


def describe_removal(result: dict[str, Any]) -> str:
    columns = {
        "trials": ("trials", 1, 0),
        "success": ("success %", 100, 1),
        "success_among_detected": ("of detected", 100, 1),
        "floor": ("do nothing", 100, 1),
        "false_removal": ("false removal %", 100, 1),
        "psnr": ("PSNR", 1, 2),
        "ssim": ("SSIM", 1, 3),
        result["distance"]: (result["distance"], 1, 3),
        "iou": ("IoU", 1, 3),
        "masked_area": ("area %", 100, 1),
        "empty": ("empty", 1, 0),
    }
    rows = [
        [name, *(formatted(row.get(key), *form[1:]) for key, form in columns.items())]
        for name, row in (*result["classes"].items(), ("all", result | {"iou": result["miou"]}))
    ]
    judge = result["judge"]
    lines = [
        table(["class", *(title for title, *_ in columns.values())], rows),
        f"{result['photos']} photos. The last row pools the trials, but its IoU is the mean over the classes.",
        f"The judge, on these photos: recall {judge['recall']:.3f}, F1 {judge['f1']:.3f} "
        f"(class mean {judge['class_f1']:.3f}), mAP {judge['map']:.3f}.",
    ]
    if untouched := result.get("untouched"):
        lines.append(
            f"Left untouched: {formatted(untouched['absent_class'], 100, 1)} % of requests for a class that is absent; "
            f"asked for every class, {formatted(untouched['no_class'], 100, 1)} % of the "
            f"{untouched['no_class_photos']} photos that show none."
        )
    return "\n".join(lines)


def _pooled(trials: Sequence[Trial]) -> dict[str, Any]:
    edits, others = [trial.fidelity for trial in trials if trial.fidelity], sum(trial.others for trial in trials)
    intersection, union = np.sum([trial.overlap or (0, 0) for trial in trials], axis=0)
    return {
        "trials": len(trials),
        "empty": len(trials) - len(edits),
        "success": _mean(trial.gone for trial in trials),
        "success_among_detected": _mean(trial.gone for trial in trials if trial.detected),
        "floor": _mean(not trial.detected for trial in trials),
        "false_removal": sum(trial.lost for trial in trials) / others if others else None,
        **{key: _mean(edit[key] for edit in edits) for key in (edits[0] if edits else ())},
        "iou": float(intersection / union) if union else None,
        "masked_area": _mean(trial.area for trial in trials),
        "changed_area": _mean(trial.changed_area for trial in trials),
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def formatted(value: float | None, scale: int, digits: int) -> str:
    return "n/a" if value is None else f"{scale * value:.{digits}f}"


def removal_table(results: Mapping[str, Result]) -> Table:
    """A row for each result, under its name."""
    protocols = [result | {"judge": result["judge"]["map"]} for result in results.values()]
    require_alike(protocols, ("split", "photos", "trials", "judge", "distance"))
    first = protocols[0]
    columns = {
        "success": ("Success %", 100, 1),
        "person_success": ("Person", 100, 1),
        "false_removal": ("False removal %", 100, 1),
        first["distance"]: ("LPIPS" if first["distance"] == "lpips" else "Perceptual", 1, 3),
        "psnr": ("PSNR", 1, 2),
        "ssim": ("SSIM", 1, 3),
        "miou": ("mIoU", 1, 3),
        "masked_area": ("Area %", 100, 1),
    }
    records: list[Result] = [
        {"row": name}
        | {key: result.get(key) for key in columns}
        | {"person_success": result["classes"].get("person", {}).get("success")}
        for name, result in results.items()
    ]
    rows = [
        [record["row"], *(formatted(record[key], *form[1:]) for key, form in columns.items())] for record in records
    ]
    caption = (
        f"{first['trials']} removals from {first['photos']} {first['split']} photos. "
        f"Doing nothing succeeds in {100 * first['floor']:.1f} %."
    )
    return Table("removal", caption, ["Run", *(title for title, *_ in columns.values())], rows, records)
