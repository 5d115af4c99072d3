"""Measure translations (--kid) or masks (--mask-iou)."""

import argparse
import json
from pathlib import Path
from typing import Any

from data_prep.errors import UserError
from editcore.commands import Parser, run_command
from editcore.environment import load_tensorflow

Report = tuple[dict[str, Any], str]
"""A result for `--json`, and the same for the terminal."""


def parse_flags() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--kid", action="store_true", help="KID and FID of a run, or of two folders")
    what.add_argument("--mask-iou", action="store_true", help="a supervision's masks against human masks")
    parser.add_argument("--data", metavar="DIR", help="for --kid, the default is the run's own data")
    parser.add_argument("--split", default="val", metavar="S")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")
    kid = parser.add_argument_group("--kid")
    kid.add_argument("--run", help="default: the newest translation run under runs/")
    kid.add_argument("--checkpoint", choices=("best", "latest"), default="best")
    kid.add_argument("--real", type=Path, metavar="DIR")
    kid.add_argument("--fake", type=Path, metavar="DIR")
    kid.add_argument("--seed", type=int, default=0, help="of the subsets that give the spread")
    masks = parser.add_argument_group("--mask-iou")
    masks.add_argument("--supervision", metavar="NAME", help="grabcut, box or full")
    masks.add_argument("--classes", nargs="+", metavar="C", help="default: the paper's six, or else all with masks")
    masks.add_argument("--mask-run", metavar="RUN", help="your own --task grabcut run, instead of the shipped one")
    flags = parser.parse_args()
    if flags.seed < 0:
        parser.error(f"--seed cannot be negative, as {flags.seed} is")
    if flags.mask_iou and not (flags.supervision and flags.data):
        parser.error("--mask-iou needs --supervision and --data")
    if flags.mask_iou and (flags.run or flags.real or flags.fake):
        parser.error("--run, --real and --fake go with --kid; a run that makes masks is a --mask-run")
    if flags.kid and (flags.supervision or flags.classes or flags.mask_run):
        parser.error("--supervision, --classes and --mask-run go with --mask-iou")
    if (flags.real or flags.fake) and not (flags.real and flags.fake and not flags.run and not flags.data):
        parser.error("--real and --fake go together, and without --run or --data")
    return flags


def mask_iou(flags: argparse.Namespace) -> Report:
    from data_prep.readers import read_dataset
    from instamask.masks.evaluate import describe_masks, evaluate_masks

    result = evaluate_masks(read_dataset(flags.data), flags.supervision, flags.classes, flags.split, flags.mask_run)
    return result, describe_masks(result)


def folder_kid(flags: argparse.Namespace) -> Report:
    from data_prep.images import list_images

    real, fake = list_images(flags.real), list_images(flags.fake)
    load_tensorflow()
    from editcore.metrics.folders import compare_folders, describe_distance

    result = compare_folders(real, fake, flags.seed)
    return result, describe_distance(result)


def run_kid(flags: argparse.Namespace) -> Report:
    from data_prep.demo import DEMO
    from data_prep.readers import read_dataset
    from data_prep.records import require_photos
    from editcore.run import Run
    from instamask.config import TranslateConfig

    run = Run.named_or_newest(flags.run, "translate")
    config = run.config(TranslateConfig)
    dataset = read_dataset(flags.data or config.data)
    for name in config.classes:
        require_photos(photos := dataset.select(flags.split, name))
        if len(photos) < 2:
            raise UserError(
                f"KID needs 2 photos of {name}, and the {flags.split} split of {dataset.root} has {len(photos)}."
            )
    load_tensorflow()
    from instamask.evaluate import Evaluator, describe_run
    from instamask.translator import Translator

    translator = Translator.load(run.folder, checkpoint=flags.checkpoint)
    result = {"run": str(run.folder)} | Evaluator(translator, dataset, flags.split, flags.seed).evaluate(run.evaluation)
    demo = (
        "\nThis is the demo set: its figures say nothing about photos." if (flags.data or config.data) == DEMO else ""
    )
    return result, f"{describe_run(result)}\nKID flatters, so look at the edits too: {run.evaluation}{demo}"


def evaluate(flags: argparse.Namespace) -> None:
    result, text = (mask_iou if flags.mask_iou else folder_kid if flags.real else run_kid)(flags)
    print(text)
    if flags.json:
        flags.json.parent.mkdir(parents=True, exist_ok=True)
        flags.json.write_text(json.dumps(result, indent=2) + "\n")


def main() -> None:
    flags = parse_flags()
    run_command(lambda: evaluate(flags))


if __name__ == "__main__":
    main()
