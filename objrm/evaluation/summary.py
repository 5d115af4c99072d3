"""The figures of Shetty's tables, from the trials. Nothing here imports TensorFlow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from data_prep.classes import PASCAL, spelled_as
from data_prep.geometry import iou
from data_prep.records import VOID
from editbase.tables import table
from editcore.metrics.results import OVER_SEEDS, Result, Table, mean_and_spread, require_alike

_IOU_SIDE = 32
_SIZES = {"small": (0, 0.002), "medium": (0.002, 0.02), "large": (0.02, 2), "all": (0, 2)}
"""Objects' shares of their photo."""
_COMMON = 10  # trials


@dataclass(frozen=True)
class Trial:
    """One class removed from one photo."""

    name: str
    detected: bool | None
    """Whether the judge saw the class before the edit. None without a judge."""
    gone: bool | None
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
    changed_overlap: tuple[int, int] | None = None
    """`overlap` for the whole changed area."""
    objects: Sequence[ObjectScore] = ()


class ObjectScore(NamedTuple):
    """What became of one annotated object."""

    size: float
    """Its share of the photo."""
    covered: bool
    """Whether the hole covers 95 % of it."""
    found: bool
    """Whether a single removed object matches it with an IoU of 0.5."""


def object_scores(truths: Sequence[np.ndarray], hole: np.ndarray, removed: Sequence[np.ndarray]) -> list[ObjectScore]:
    """From boolean masks: of each annotated object, of the changed area, and of each object that was removed."""
    ious = np.array([[iou(truth, mask) for mask in removed] for truth in truths]).reshape(len(truths), len(removed))
    matched = [row for row, column in zip(*linear_sum_assignment(-ious), strict=True) if ious[row, column] >= 0.5]
    return [
        ObjectScore(float(truth.mean()), bool(hole[truth].mean() >= 0.95), number in matched)
        for number, truth in enumerate(truths)
    ]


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
    del pooled["iou"], pooled["changed_iou"]
    means = {key: _mean(row[key] for row in classes.values()) for key in ("success", "iou", "changed_iou")}
    scores = [score for trial in trials for score in trial.objects]
    return pooled | {
        "class_mean_success": means["success"],
        "miou": means["iou"],
        "common_miou": _mean(row["iou"] for row in classes.values() if row["trials"] >= _COMMON),
        "pascal_miou": _mean(row["iou"] for name, row in classes.items() if spelled_as(name, PASCAL)),
        "changed_miou": means["changed_iou"],
        "objects": {
            name: _objects([s for s in scores if low <= s.size < high]) for name, (low, high) in _SIZES.items()
        },
        "classes": classes,
    }


def _objects(scores: Sequence[ObjectScore]) -> dict[str, Any]:
    covered, found = _mean(score.covered for score in scores), _mean(score.found for score in scores)
    return {"count": len(scores), "covered": covered, "found_singly": found}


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
        "changed_iou": ("changed IoU", 1, 3),
        "masked_area": ("area %", 100, 1),
        "empty": ("empty", 1, 0),
    }
    columns = {
        key: form for key, form in columns.items() if any(r.get(key) is not None for r in result["classes"].values())
    }
    means = {"iou": result["miou"], "changed_iou": result["changed_miou"]}
    rows = [
        [name, *(formatted(row.get(key), *form[1:]) for key, form in columns.items())]
        for name, row in (*result["classes"].items(), ("all", result | means))
    ]
    sizes = [
        [name, row["count"], *(formatted(row[key], 100, 1) for key in ("covered", "found_singly"))]
        for name, row in result["objects"].items()
    ]
    lines = [
        table(["class", *(title for title, *_ in columns.values())], rows),
        f"{result['photos']} photos. The last row pools the trials, but its IoUs are means over the classes. "
        f"Over the classes of {_COMMON} trials or more, the mean IoU is {formatted(result['common_miou'], 1, 3)}.",
    ]
    if result["pascal_miou"] not in (None, result["miou"]):
        lines.append(f"Over Pascal's classes it is {result['pascal_miou']:.3f}.")
    if (plain := result.get("miou_without_objects")) is not None:
        lines.append(f"Along the class maps alone, without the object stage, the mean IoU is {plain:.3f}.")
    if result["objects"]["all"]["count"]:
        lines.append(table(["objects", "count", "95 % covered", "found singly"], sizes))
        lines.append("Small objects take under 0.2 % of their photo, and large ones over 2 %.")
    if judge := result["judge"]:
        lines.append(
            f"The judge, on these photos: recall {judge['recall']:.3f}, F1 {judge['f1']:.3f} "
            f"(class mean {judge['class_f1']:.3f}), mAP {judge['map']:.3f}."
        )
    if untouched := result.get("untouched"):
        lines.append(
            f"Left untouched: {formatted(untouched['absent_class'], 100, 1)} % of requests for a class that is absent; "
            f"asked for every class, {formatted(untouched['no_class'], 100, 1)} % of the "
            f"{untouched['no_class_photos']} photos that show none."
        )
    return "\n".join(lines)


def _pooled(trials: Sequence[Trial]) -> dict[str, Any]:
    edits, others = [trial.fidelity for trial in trials if trial.fidelity], sum(trial.others for trial in trials)
    return {
        "trials": len(trials),
        "empty": sum(not trial.changed_area for trial in trials),
        "success": _mean(trial.gone for trial in trials),
        "success_among_detected": _mean(trial.gone for trial in trials if trial.detected),
        "floor": _mean(not trial.detected for trial in trials if trial.detected is not None),
        "false_removal": sum(trial.lost for trial in trials) / others if others else None,
        **{key: _mean(edit[key] for edit in edits) for key in (edits[0] if edits else ())},
        "iou": pooled_iou(trial.overlap for trial in trials),
        "changed_iou": pooled_iou(trial.changed_overlap for trial in trials),
        "masked_area": _mean(trial.area for trial in trials),
        "changed_area": _mean(trial.changed_area for trial in trials),
    }


def pooled_iou(overlaps: Iterable[tuple[int, int] | None]) -> float | None:
    intersection, union = np.sum([(0, 0), *filter(None, overlaps)], axis=0)
    return float(intersection / union) if union else None


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def formatted(value: float | None, scale: int, digits: int) -> str:
    return "n/a" if value is None else f"{scale * value:.{digits}f}"


def removal_table(rows: Mapping[str, Sequence[Result]]) -> Table:
    """Each of the `rows` has a result for each of its seeds."""
    results = [(name, result) for name, seeds in rows.items() for result in seeds]
    protocols = [result | {"judge": result["judge"] and result["judge"]["map"]} for _, result in results]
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
        "covered": ("Objects covered %", 100, 1),
        "masked_area": ("Area %", 100, 1),
    }
    records: list[Result] = [
        {"row": name}
        | {key: result.get(key) for key in columns}
        | {"covered": result.get("objects", {}).get("all", {}).get("covered")}
        | {"person_success": result["classes"].get("person", {}).get("success")}
        for name, result in results
    ]

    def cell(name: str, key: str) -> str:
        values, (_, scale, digits) = [record[key] for record in records if record["row"] == name], columns[key]
        return "n/a" if None in values else mean_and_spread([scale * value for value in values], digits)

    lines = [[name, *(cell(name, key) for key in columns)] for name in rows]
    caption = (
        f"{first['trials']} removals from {first['photos']} {first['split']} photos. "
        f"Doing nothing succeeds in {formatted(first['floor'], 100, 1)} %."
    ) + OVER_SEEDS * (len(results) > len(rows))
    return Table("removal", caption, ["Run", *(title for title, *_ in columns.values())], lines, records)
