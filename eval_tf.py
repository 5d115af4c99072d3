"""Measure translations, masks, removals or an in-painter, or compare several runs in the papers' tables."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from editbase.cli import Parser, count, run_command
from editbase.errors import UserError
from instamask.masks import GROUP_HELP, SUPERVISIONS

if TYPE_CHECKING:
    from editcore.metrics.results import Report

_FLAGS = {
    "kid": ((), ("data", "run", "checkpoint", "real", "fake", "judge")),
    "mask_iou": (("supervision", "data"), ("classes", "mask_run", "group")),
    "removal": (
        ("data",),
        ("judge", "run", "checkpoint", "classes", "masks", "dilate", "least_score", "limit", "lpips", "sheet"),
    ),
    "inpaint": (("data",), ("run", "limit", "lpips", "sheet")),
    "table": ((), ("data", "checkpoint", "judge", "classes", "limit", "lpips", "out", "overwrite", "mask_data")),
}
"""For each measure, the flags that it needs and the others that it takes."""


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = Parser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    for measure, description in (
        ("kid", "KID and FID of a run, or of two folders"),
        ("mask_iou", "a supervision's masks against human masks"),
        ("removal", "whether objects are gone, and what else changed"),
        ("inpaint", "fills of random holes, against OpenCV's"),
    ):
        what.add_argument(_flag(measure), dest="measure", action="store_const", const=measure, help=description)
    what.add_argument("--table", nargs="+", type=Path, metavar="RUN", help="runs, or results that --json wrote")
    parser.add_argument("--run", help="default: for --kid the newest translation run, and else the shipped model")
    parser.add_argument("--checkpoint", choices=("best", "latest"), help="default: best, but for --removal latest")
    parser.add_argument("--data", metavar="DIR", help="for --kid, the default is the run's own data")
    parser.add_argument("--split", metavar="S", help="default: val, or test if the data has only that")
    parser.add_argument("--classes", nargs="+", metavar="C", help="measure only these")
    parser.add_argument("--seed", type=int, default=0, help="of KID's subsets, and of random holes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")
    kid = parser.add_argument_group("--kid")
    kid.add_argument("--real", type=Path, metavar="DIR")
    kid.add_argument("--fake", type=Path, metavar="DIR")
    masks = parser.add_argument_group("--mask-iou")
    masks.add_argument("--supervision", choices=SUPERVISIONS)
    masks.add_argument("--mask-run", metavar="RUN", help="a grabcut or coseg run, instead of the shipped one")
    masks.add_argument("--group", type=count, metavar="N", help=GROUP_HELP)
    removal = parser.add_argument_group("--removal")
    removal.add_argument("--judge", metavar="RUN", help="a --task judge run; --kid takes one too")
    removal.add_argument("--masks", metavar="human|RESULTS.json", help="fill these instead of the remover's own")
    removal.add_argument("--dilate", type=int, metavar="N", help="grow --masks by a square of N px, as at 128 px")
    removal.add_argument("--least-score", type=float, metavar="P", help="of the results that count (default: 0.5)")
    both = parser.add_argument_group("--removal and --inpaint")
    both.add_argument("--limit", type=int, metavar="N", help="measure on N of the photos, the same each time")
    both.add_argument("--lpips", type=Path, metavar="FILE", help="LPIPS's calibrated VGG weights, as safetensors")
    both.add_argument("--sheet", type=Path, metavar="FILE.png", help="draw the first edits here")
    table = parser.add_argument_group("--table; it also takes --data, and for removers --judge, --limit and --lpips")
    table.add_argument("--out", type=Path, help="default: runs/tables/, which is written anew each time")
    table.add_argument("--overwrite", action="store_true", default=None, help="replace earlier tables in --out")
    table.add_argument("--mask-data", metavar="DIR", help="human masks of the classes (default: each run's own data)")
    flags = parser.parse_args(arguments)
    flags.measure = flags.measure or "table"
    if mistake := _mistake(flags):
        parser.error(mistake)
    return flags


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _mistake(flags: argparse.Namespace) -> str | None:
    needed, taken = _FLAGS[flags.measure]
    given = {name for pair in _FLAGS.values() for name in chain(*pair) if getattr(flags, name) is not None}
    if stray := sorted(given - {*needed, *taken}):
        return f"{_flag(flags.measure)} takes no {' or '.join(map(_flag, stray))}"
    if not given.issuperset(needed):
        return f"{_flag(flags.measure)} needs {' and '.join(map(_flag, needed))}"
    if given & {"real", "fake"} and given - {"checkpoint"} != {"real", "fake"}:
        return "--real and --fake go together, and without --run, --data or --judge"
    if given & {"dilate", "least_score"} and "masks" not in given:
        return "--dilate and --least-score go with --masks"
    if flags.measure == "removal" and "lpips" in given and "judge" not in given:
        return "--lpips goes with --judge"
    if flags.sheet and flags.sheet.suffix != ".png":
        return f"--sheet names a .png file, not {flags.sheet}"
    for name, least in (("seed", 0), ("dilate", 0), ("limit", 1)):
        if (value := getattr(flags, name)) is not None and value < least:
            return f"{_flag(name)} cannot be {'negative' if value < 0 else 'zero'}, as {value} is"
    return None


def tables(flags: argparse.Namespace) -> Report:
    """The one measure that takes runs of both editors."""
    from editbase.files import RUNS
    from editcore.metrics.results import by_row, distinct_names, read_result, require_same_recipes
    from editcore.run import Run
    from instamask.config import TranslateConfig
    from instamask.evaluation.commands import run_kid, run_mask_iou
    from instamask.evaluation.tables import Measured, compare_translations
    from objrm.config import RemoveConfig
    from objrm.evaluation.commands import removal_result
    from objrm.evaluation.summary import removal_table

    translations, masks, removals = [], [], {}
    tasks = {path: None if path.is_file() else Run(path).description()["config"]["task"] for path in flags.table}
    kinds = {path: TranslateConfig if task == "translate" else RemoveConfig for path, task in tasks.items() if task}
    require_same_recipes({path: Run(path).config(kind).recipe() for path, kind in kinds.items()})
    for path, task in tasks.items():
        if task == "translate":
            ious = run_mask_iou(Run(path), flags.mask_data)
            kid = run_kid(Run(path), flags.data, flags.split, flags.checkpoint or "best", flags.seed)
            translations.append(Measured(Run(path), kid, ious))
        elif "mean_iou" in (result := removal_result(flags, str(path)) if task else read_result(path)):
            masks.append({"masks": result["supervision"]} | result)
        elif "false_removal" in result:
            removals[path.with_suffix("") if path.is_file() else path] = result
        else:
            raise UserError(f"{path} is no result of --mask-iou or --removal. For KID, name the run's folder.")
    comparison = compare_translations(translations, masks)
    if rows := by_row(removals):
        comparison.tables.append(removal_table(dict(zip(distinct_names([*rows]), rows.values(), strict=True))))
    files = comparison.write(flags.out or RUNS / "tables", overwrite=flags.overwrite or not flags.out)
    lines = [*map(str, comparison.tables), *comparison.notes, *(f"Wrote {file}" for file in files)]
    return {one.name: one.records for one in comparison.tables}, "\n".join(lines)


def evaluate(flags: argparse.Namespace) -> None:
    from editcore.metrics.results import write_result
    from instamask.evaluation.commands import folder_kid, kid, mask_iou
    from objrm.evaluation.commands import inpaint, load_judge, removal

    of_kid = folder_kid if flags.real else partial(kid, load_judge=load_judge)
    measures: dict[str, Callable[..., Report]] = {
        "kid": of_kid,
        "mask_iou": mask_iou,
        "removal": removal,
        "inpaint": inpaint,
    }
    result, text = measures.get(flags.measure, tables)(flags)
    print(text)
    if flags.json:
        write_result(flags.json, result)


def main() -> None:
    flags = parse_flags()
    run_command(lambda: evaluate(flags))


if __name__ == "__main__":
    main()
