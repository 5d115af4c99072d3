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
from editcore.metrics.results import Comparison, Result, Table, distinct_names, require_alike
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
        names: list[str] = [one.run.config(TranslateConfig).supervision for one in group]
        if len(set(names)) < len(names):
            names = distinct_names([one.run.folder for one in group])
        for name, one in zip(names, group, strict=True):
            for result in one.kid["directions"]:
                columns[result["source"], result["target"]].append(Cell(name, one, result))
    return columns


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
    def shown(score: Result | None) -> str:
        return format_kid(score) if score else ""

    every = [cell for cells in columns.values() for cell in cells]
    lines = []
    for row in dict.fromkeys(cell.row for cell in every):
        steps = sorted({cell.measured.kid["step"] for cell in every if cell.row == row})
        scores = (next((cell.score() for cell in cells if cell.row == row), None) for cells in columns.values())
        lines.append([row, ", ".join(map(str, steps)), *map(shown, scores)])
    lines += [[row, "", *(shown(cells[0].score(key)) for cells in columns.values())] for key, row in _BASELINES.items()]
    records = [
        {"row": cell.row, "run": str(cell.measured.run.folder), "step": cell.measured.kid["step"]}
        | {key: cell.result[key] for key in ("source", "target")}
        | {"view": cell.measured.kid["view"], "source_mask_iou": cell.source_iou, **(cell.score() or {})}
        | {key: cell.result[key] for key in ("background_psnr", "empty_masks")}
        for cell in every
    ]
    views = " and ".join(sorted({f"{cell.measured.kid['split']} {cell.measured.kid['view']}" for cell in every}))
    headers = ["Run", "Step", *(f"{source} → {target}" for source, target in columns)]
    return Table("kid", f"KID × 100 on {views}; lower is better.", headers, lines, records)


def _plot(columns: Mapping[Direction, Sequence[Cell]]) -> np.ndarray:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.add_subplot(xlabel="IoU of the source class's masks with people's", ylabel="KID × 100")
    for (source, target), cells in columns.items():
        scored = ((cell.source_iou, cell.score(), cell.row) for cell in cells)
        if points := sorted((iou, 100 * score["kid"], row) for iou, score, row in scored if iou is not None and score):
            label = f" {source} → {target}".replace("$", r"\$")
            (line,) = axes.plot(*list(zip(*points, strict=True))[:2], marker="o", linewidth=0.8, label=label)
            for iou, kid, row in points:
                axes.text(iou, kid, f"  {row}", fontsize=7, color=line.get_color(), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _sheet(cells: Sequence[Cell], photos: Sequence[str]) -> np.ndarray:
    """The same photos, then a row of their edits for each run."""
    rows: dict[str, list[np.ndarray]] = {}
    for cell in cells:
        file = sheet_file(cell.measured.run.evaluation, cell.measured.kid["split"], cell.result["target"])
        sheet = read_photo(file).pixels
        inputs, edits = zip(*(pair_in(sheet, cell.result["shown"].index(name)) for name in photos), strict=True)
        rows |= {"(input)": list(inputs), cell.row: list(edits)}
    return contact_sheet([[captioned(first, [name]), *rest] for name, (first, *rest) in rows.items()])
