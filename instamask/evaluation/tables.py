"""Gokaslan's tables 1 to 3, and his figures 3, 4 and 6, from our own runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from data_prep.images import read_photo
from editbase.files import folder_name
from editbase.sheets import captioned, contact_sheet
from editcore.metrics.kid import format_kid
from editcore.metrics.results import (
    OVER_SEEDS,
    Comparison,
    Result,
    Table,
    by_row,
    distinct_names,
    mean_and_spread,
    require_alike,
)
from editcore.run import Run
from instamask.config import TranslateConfig
from instamask.evaluation.protocol import pair_in, sheet_file

_PHOTOS_SHOWN = 10
_BASELINES = {"untranslated": "(untranslated)", "real": "(real photos)"}

Direction = tuple[str, str]


@dataclass(frozen=True)
class Measured:
    run: Run
    kid: Result
    masks: Result | None


@dataclass(frozen=True)
class Cell:
    """One direction of one run, under the name of its row."""

    row: str
    measured: Measured
    result: Result

    def score(self, images: str = "translated") -> Result | None:
        return self.result[self.measured.kid["view"]][images]

    @property
    def source_iou(self) -> float | None:
        return self.measured.masks["classes"][self.result["source"]]["iou"] if self.measured.masks else None


def compare_translations(runs: Sequence[Measured], masks: Sequence[Result]) -> Comparison:
    """`masks` are further results of `--mask-iou`, for table 1."""
    columns, comparison = _columns(runs), Comparison()
    if masks := [*masks, *filter(None, (one.masks for one in runs))]:
        comparison.tables.append(_mask_table(masks))
    if columns:
        comparison.tables.append(_kid_table(columns))
    if any(one.masks for one in runs):
        comparison.pictures["iou-kid"] = _plot(columns)
    elif runs:
        comparison.notes.append("To plot mask IoU against KID, name data with human masks of the classes: --mask-data.")
    for (source, target), cells in columns.items():
        if shared := [name for name in cells[0].result["shown"] if all(name in c.result["shown"] for c in cells)]:
            comparison.pictures[folder_name(f"{source}-to-{target}")] = _sheet(cells, shared[:_PHOTOS_SHOWN])
        if len({cell.result["unannotated"] for cell in cells}) > 1:
            comparison.notes.append(
                f"{source} → {target}: some photos lack what a row needs, so rows differ in theirs."
            )
    return comparison


def _columns(runs: Sequence[Measured]) -> dict[Direction, list[Cell]]:
    """A row is named by its supervision where that tells a pair's runs apart, and else by its folder."""
    pairs, columns = defaultdict(list), defaultdict(list)
    for one in runs:
        pairs[frozenset(one.run.config(TranslateConfig).classes)].append(one)
    for group in pairs.values():
        require_alike((one.kid for one in group), ("data", "split", "view", "extractor"))
        rows = by_row({one.run.folder: one for one in group})
        names: list[str] = [seeds[0].run.config(TranslateConfig).supervision for seeds in rows.values()]
        if len(set(names)) < len(names):
            names = distinct_names([*rows])
        for name, seeds in zip(names, rows.values(), strict=True):
            for one in seeds:
                for result in one.kid["directions"]:
                    columns[result["source"], result["target"]].append(Cell(name, one, result))
    return columns


def _rows(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    """Each row's seeds."""
    return {cell.row: [other for other in cells if other.row == cell.row] for cell in cells}


def _mask_table(results: Sequence[Result]) -> Table:
    require_alike(results, ("data", "split"))
    rows: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        rows[result["masks"]] |= result["classes"]
    classes = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = []
    for label, row in rows.items():
        ious = [row[name]["iou"] if name in row else np.nan for name in classes]
        lines.append([label, *("" if np.isnan(iou) else f"{iou:.3f}" for iou in [*ious, np.mean(ious)])])
    records = [{"masks": label, "class": name} | row[name] for label, row in rows.items() for name in row]
    caption = f"IoU with human masks, on {results[0]['split']} photos."
    return Table("mask-iou", caption, ["Masks", *classes, "Mean"], lines, records)


def _kid_table(columns: Mapping[Direction, Sequence[Cell]]) -> Table:
    def shown(cells: Sequence[Cell], images: str = "translated") -> str:
        if len(scores := [score for cell in cells if (score := cell.score(images))]) > 1:
            return mean_and_spread([100 * score["kid"] for score in scores], 2)
        return format_kid(scores[0]) if scores else ""

    every = [cell for cells in columns.values() for cell in cells]
    lines = []
    for row, own in _rows(every).items():
        steps = ", ".join(map(str, sorted({cell.measured.kid["step"] for cell in own})))
        lines.append([row, steps, *(shown(_rows(cells).get(row, [])) for cells in columns.values())])
    lines += [[row, "", *(shown(cells[:1], key) for cells in columns.values())] for key, row in _BASELINES.items()]
    records = [
        {"row": cell.row, "run": str(cell.measured.run.folder), "step": cell.measured.kid["step"]}
        | {key: cell.result[key] for key in ("source", "target")}
        | {"view": cell.measured.kid["view"], "source_mask_iou": cell.source_iou, **(cell.score() or {})}
        | {key: cell.result[key] for key in ("background_psnr", "empty_masks")}
        for cell in every
    ]
    views = " and ".join(sorted({f"{cell.measured.kid['split']} {cell.measured.kid['view']}" for cell in every}))
    headers = ["Run", "Step", *(f"{source} → {target}" for source, target in columns)]
    seeded = any(len(_rows(cells)) < len(cells) for cells in columns.values())
    return Table("kid", f"KID × 100 on {views}; lower is better.{OVER_SEEDS * seeded}", headers, lines, records)


def _plot(columns: Mapping[Direction, Sequence[Cell]]) -> np.ndarray:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.add_subplot(xlabel="IoU of the source class's masks with people's", ylabel="KID × 100")
    for (source, target), cells in columns.items():
        if points := sorted(filter(None, map(_point, _rows(cells).values()))):
            label = f" {source} → {target}".replace("$", r"\$")
            (line,) = axes.plot(*list(zip(*points, strict=True))[:2], marker="o", linewidth=0.8, label=label)
            for iou, kid, row in points:
                axes.text(iou, kid, f"  {row}", fontsize=7, color=line.get_color(), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _point(seeds: Sequence[Cell]) -> tuple[float, float, str] | None:
    """A row's mask IoU, its mean KID × 100, and its name."""
    iou, kids = seeds[0].source_iou, [100 * score["kid"] for cell in seeds if (score := cell.score())]
    return (iou, float(np.mean(kids)), seeds[0].row) if iou is not None and kids else None


def _sheet(cells: Sequence[Cell], photos: Sequence[str]) -> np.ndarray:
    """The same photos, then each row's edits of them, by its first seed."""
    rows: dict[str, list[np.ndarray]] = {}
    for cell, *_ in _rows(cells).values():
        file = sheet_file(cell.measured.run.evaluation, cell.measured.kid["split"], cell.result["target"])
        sheet = read_photo(file).pixels
        inputs, edits = zip(*(pair_in(sheet, cell.result["shown"].index(name)) for name in photos), strict=True)
        rows |= {"(input)": list(inputs), cell.row: list(edits)}
    return contact_sheet([[captioned(first, [name]), *rest] for name, (first, *rest) in rows.items()])
