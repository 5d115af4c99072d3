"""`report.html`: one file that needs no network, with a run's progress, its edits, its samples and its curves."""

import json
import math
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from data_prep.demo import DEMO
from editbase.files import atomic_path
from editbase.pages import data_url, render
from editcore.run import Run
from editcore.training.task import Evaluation, ExampleEdit

Row = dict[str, Any]
"""A line of `metrics.jsonl`."""

_MAX_SHEETS, _MAX_POINTS = 12, 120
_HELD_OUT = "held_out/"
_LEVEL = 0.01  # a metric that changes by less than this share of itself has not moved
_RECENT = 0.25  # the share of the steps over which a run must have improved to be getting better

# The first pattern that matches a curve's name says how to read it. Any other curve is a loss, and better lower.
_READINGS = {
    "Higher is better": "recall precision f1 class_f1 map iou soft_iou",
    "Neither way is better: at 1 the outline is unchanged": "mask_iou_to_*",
    "Neither way is better: it grows with the masks": "area size",
    "Adversarial: steady is good": "gan *_gan generators discriminators critics real_fake realism",
    "Adversarial, for the shape prior: steady is good": "prior prior_distance",
    "Steady is good, and spikes are not": "*_gradient",
    "Lower is faster": "*_seconds",
}
_TITLES = {"map": "mAP", "iou": "IoU", "f1": "F1", "kid": "KID", "x100": "×100", "perceptual": "perceptual distance"}


class Curve(NamedTuple):
    title: str
    reading: str
    """Which way is good."""
    last: str
    low: str
    high: str
    points: list[tuple[float, float]]
    """In percent of the plot, from its top left corner. Every plot runs from step 0 to the run's last."""


def write_report(run: Run, best_step: int, evaluation: Evaluation) -> None:
    description, rows = run.description(), run.metrics()
    config, step = description["config"], rows[-1]["step"]
    last_step = config["schedule_steps"] + config["polish_steps"]
    names = dict.fromkeys(name for row in rows for name in row if name not in ("step", "score", "seconds"))
    curves = {name: _curve(rows, name) for name in names if _series(rows, [name])}
    page = render(
        "editcore.training",
        "report.html.jinja",
        name=run.folder.resolve().name,
        config=config,
        demo=config["data"] == DEMO,
        summary=f"{_progress(rows, last_step)}, {_trend(rows, evaluation.scored_by)}.",
        verdict=evaluation.verdict,
        step=step,
        last_step=last_step,
        best_step=best_step,
        edits=list(map(_shown, evaluation.edits)),
        sheets=[(int(sheet.stem), data_url(sheet.read_bytes())) for sheet in _sheets(run, best_step)],
        sheet_rows=evaluation.sheet_rows,
        sheet_shape=evaluation.sheet.shape,
        held_out=[curve for name, curve in curves.items() if name.startswith(_HELD_OUT)],
        training=[curve for name, curve in curves.items() if not name.startswith(_HELD_OUT)],
        tables={part: dict(_flat(description[part])) for part in ("data", "config", "versions")},
    )
    with atomic_path(run.report_file) as draft:
        draft.write_text(page, encoding="utf-8")


def _progress(rows: list[Row], last_step: int) -> str:
    step, seconds = rows[-1]["step"], max(row.get("seconds", 0) for row in rows)
    if step < last_step:
        left = f", with about {_duration(seconds * (last_step - step) / step)} to go" if seconds else ""
        return f"This run is at step {step:,} of {last_step:,} after {_duration(seconds)}{left}"
    more = f" and {step - last_step:,} more" if step > last_step else ""
    return f"This run has finished its {last_step:,} steps{more} in {_duration(seconds)}"


def _trend(rows: list[Row], scored_by: Sequence[str]) -> str:
    """Whether the run is getting better, as the end of a sentence."""
    values = _series(rows, [_HELD_OUT + name for name in scored_by] or ["score"])
    if not values:
        return "and no held-out figure says whether it is getting better"
    metric = "mean " * (len(scored_by) > 1) + _title(scored_by[0].partition("_to_")[0] if scored_by else "score")
    *earlier, last = values
    now = f"held-out {metric} is {_number(values[last])}"
    if not earlier:
        return f"and one evaluation cannot show whether it is getting better: {now}"
    scores, margin = _series(rows, ["score"]), _LEVEL * abs(values[last])
    best = min(earlier, key=scores.__getitem__)
    if scores[last] > scores[best] + margin:
        return f"but it was better at step {best:,}: {now}, against {_number(values[best])} then"
    before = min([step for step in earlier if step <= (1 - _RECENT) * last] or earlier, key=scores.__getitem__)
    trend = "is still getting better" if scores[last] < scores[before] - margin else "has levelled off"
    return f"and it {trend}: {now}, against {_number(values[before])} at step {before:,}"


def _series(rows: list[Row], names: Sequence[str]) -> dict[int, float]:
    """The mean of these metrics by step, wherever it is finite."""
    means = {row["step"]: fmean(row[name] for name in names) for row in rows if all(name in row for name in names)}
    return {step: mean for step, mean in means.items() if math.isfinite(mean)}


def _curve(rows: list[Row], name: str) -> Curve:
    """A long one is drawn as the means of neighbouring rows."""
    series, key = np.array([*_series(rows, [name]).items()]), name.removeprefix(_HELD_OUT)
    steps, values = np.transpose([part.mean(axis=0) for part in np.array_split(series, min(len(series), _MAX_POINTS))])
    low, high = values.min(), values.max()
    heights = (values - low) / (high - low) if _number(high) != _number(low) else np.full_like(values, 0.5)
    points = np.round(100 * np.column_stack([steps / max(rows[-1]["step"], 1), 1 - heights]), 1).tolist()
    title = _title(key) if name.startswith(_HELD_OUT) else name
    return Curve(title, _reading(key), _number(series[-1, 1]), _number(low), _number(high), points)


def _reading(name: str) -> str:
    matches = (text for text, patterns in _READINGS.items() if any(fnmatchcase(name, one) for one in patterns.split()))
    return next(matches, "Lower is better")


def _title(name: str) -> str:
    """Of a held-out metric. What follows `_to_` is a class, in the user's own spelling."""
    metric, _, target = name.partition("_to_")
    return " ".join(_TITLES.get(word, word) for word in metric.split("_")) + f" to {target}" * bool(target)


def _sheets(run: Run, best_step: int) -> list[Path]:
    """The first, the best and the latest, and others spread evenly between."""
    sheets = sorted(run.samples.glob("[0-9]*.jpg"), key=lambda sheet: int(sheet.stem))
    if len(sheets) <= _MAX_SHEETS:
        return sheets
    spread = np.linspace(0, len(sheets) - 1, _MAX_SHEETS - 1).round()
    return [sheet for place, sheet in enumerate(sheets) if place in spread or int(sheet.stem) == best_step]


def _shown(edit: ExampleEdit) -> dict[str, str]:
    tint = np.dstack([np.full((*edit.mask.shape, 3), (255, 0, 110), np.uint8), 140 * (edit.mask > 0).astype(np.uint8)])
    pictures = {"before": data_url(edit.before), "after": data_url(edit.after), "mask": data_url(tint, "png")}
    return pictures | {"caption": edit.caption}


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings under the dotted keys that `--set` takes."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            parts = value if isinstance(value, list) else [value]
            yield prefix + key, ", ".join(part if isinstance(part, str) else json.dumps(part) for part in parts)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:#.3g}"


def _duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} hours"
    count, unit = (round(seconds / 60), "minute") if seconds >= 60 else (max(round(seconds), 1), "second")
    return f"{count} {unit}{'s' * (count > 1)}"
