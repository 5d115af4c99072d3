"""`report.html`: one file that needs no network, with a run's curves, its samples over time and its edits."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from data_prep.demo import DEMO
from editbase.files import atomic_path
from editbase.pages import data_url, render
from editcore.run import Run
from editcore.training.task import ExampleEdit

_MAX_SHEETS = 12


def write_report(run: Run, best_step: int, edits: Sequence[ExampleEdit], verdict: str = "") -> None:
    description, rows = run.description(), run.metrics()
    names = list(dict.fromkeys(name for row in rows for name in row if name not in ("step", "score", "seconds")))
    sheets = sorted(run.samples.glob("[0-9]*.jpg"), reverse=True)
    sheets = sheets[:: -(-len(sheets) // _MAX_SHEETS)]
    page = render(
        "editcore.training",
        "report.html.jinja",
        edits=list(map(_shown, edits)),
        verdict=verdict,
        name=run.folder.resolve().name,
        description=description,
        demo=description["config"]["data"] == DEMO,
        step=rows[-1]["step"],
        minutes=max(row.get("seconds", 0) for row in rows) / 60,
        best_step=best_step,
        held_out=_curves(rows, [name for name in names if name.startswith("held_out/")]),
        training=_curves(rows, [name for name in names if not name.startswith("held_out/")]),
        sheets=[(int(sheet.stem), data_url(sheet.read_bytes())) for sheet in sheets],
    )
    with atomic_path(run.report_file) as draft:
        draft.write_text(page, encoding="utf-8")


def _curves(rows: list[dict[str, Any]], names: list[str]) -> str:
    """A small plot for each name, as one image."""
    columns, lines = 4, max(-(-len(names) // 4), 1)
    figure = Figure(figsize=(12, 2.2 * lines))
    figure.subplots_adjust(0.05, 0.14 / lines, 0.99, 1 - 0.12 / lines, wspace=0.25, hspace=0.45)
    for place, name in enumerate(names, start=1):
        steps, values = zip(*((row["step"], row[name]) for row in rows if name in row), strict=True)
        axes = figure.add_subplot(lines, columns, place)
        axes.plot(steps, values, marker="o" if len(steps) < 20 else None, markersize=3, linewidth=1.2)
        axes.set_title(name.removeprefix("held_out/"), fontsize=10, parse_math=False)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return data_url(image.getvalue(), "png")


def _shown(edit: ExampleEdit) -> dict[str, str]:
    tint = np.dstack([np.full((*edit.mask.shape, 3), (255, 0, 110), np.uint8), 140 * (edit.mask > 0).astype(np.uint8)])
    pictures = {"before": data_url(edit.before), "after": data_url(edit.after), "mask": data_url(tint, "png")}
    return pictures | {"caption": edit.caption}
