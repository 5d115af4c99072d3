"""Measure translations (--kid), masks (--mask-iou), removals (--removal) or an in-painter (--inpaint)."""

import argparse
import json
from itertools import chain
from pathlib import Path
from typing import Any

from data_prep.errors import UserError
from editcore.commands import Parser, run_command
from editcore.environment import load_tensorflow

Report = tuple[dict[str, Any], str]
"""A result for `--json`, and the same for the terminal."""


_FLAGS = {
    "kid": ((), ("data", "run", "checkpoint", "real", "fake")),
    "mask_iou": (("supervision", "data"), ("classes", "mask_run")),
    "removal": (
        ("data", "judge"),
        ("run", "checkpoint", "classes", "masks", "dilate", "least_score", "limit", "lpips", "sheet"),
    ),
    "inpaint": (("data",), ("run", "limit", "lpips", "sheet")),
}
"""For each measure, the flags that it needs and the others that it takes."""


def parse_flags() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    for measure, description in (
        ("kid", "KID and FID of a run, or of two folders"),
        ("mask_iou", "a supervision's masks against human masks"),
        ("removal", "whether objects are gone, and what else changed"),
        ("inpaint", "fills of random holes, against OpenCV's"),
    ):
        what.add_argument(_flag(measure), dest="measure", action="store_const", const=measure, help=description)
    parser.add_argument("--run", help="default: for --kid the newest translation run, and else the shipped model")
    parser.add_argument("--checkpoint", choices=("best", "latest"), help="default: best, but for --removal latest")
    parser.add_argument("--data", metavar="DIR", help="for --kid, the default is the run's own data")
    parser.add_argument("--split", default="val", metavar="S")
    parser.add_argument("--classes", nargs="+", metavar="C", help="measure only these")
    parser.add_argument("--seed", type=int, default=0, help="of KID's subsets, and of random holes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")
    kid = parser.add_argument_group("--kid")
    kid.add_argument("--real", type=Path, metavar="DIR")
    kid.add_argument("--fake", type=Path, metavar="DIR")
    masks = parser.add_argument_group("--mask-iou")
    masks.add_argument("--supervision", metavar="NAME", help="grabcut, box or full")
    masks.add_argument("--mask-run", metavar="RUN", help="your own --task grabcut run, instead of the shipped one")
    removal = parser.add_argument_group("--removal")
    removal.add_argument("--judge", metavar="RUN", help="a --task judge run")
    removal.add_argument("--masks", metavar="human|RESULTS.json", help="fill these instead of the remover's own")
    removal.add_argument("--dilate", type=int, metavar="N", help="grow --masks by a square of N px, as at 128 px")
    removal.add_argument("--least-score", type=float, metavar="P", help="of the results that count (default: 0.5)")
    both = parser.add_argument_group("--removal and --inpaint")
    both.add_argument("--limit", type=int, metavar="N", help="measure on N of the photos, the same each time")
    both.add_argument("--lpips", type=Path, metavar="FILE", help="LPIPS's calibrated VGG weights, as safetensors")
    both.add_argument("--sheet", type=Path, metavar="FILE.png", help="draw the first edits here")
    flags = parser.parse_args()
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
        return "--real and --fake go together, and without --run or --data"
    if given & {"dilate", "least_score"} and "masks" not in given:
        return "--dilate and --least-score go with --masks"
    if flags.sheet and flags.sheet.suffix != ".png":
        return f"--sheet names a .png file, not {flags.sheet}"
    for name, least in (("seed", 0), ("dilate", 0), ("limit", 1)):
        if (value := getattr(flags, name)) is not None and value < least:
            return f"{_flag(name)} cannot be {'negative' if value < 0 else 'zero'}, as {value} is"
    return None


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

    translator = Translator.load(run.folder, checkpoint=flags.checkpoint or "best")
    result = {"run": str(run.folder)} | Evaluator(translator, dataset, flags.split, flags.seed).evaluate(run.evaluation)
    demo = (
        "\nThis is the demo set: its figures say nothing about photos." if (flags.data or config.data) == DEMO else ""
    )
    return result, f"{describe_run(result)}\nKID flatters, so look at the edits too: {run.evaluation}{demo}"


def removal(flags: argparse.Namespace) -> Report:
    from data_prep.readers import read_dataset
    from objrm.evaluate.protocol import Protocol
    from objrm.evaluate.summary import describe_removal

    dataset = read_dataset(flags.data)
    protocol = Protocol(dataset, flags.split, flags.run, flags.judge, flags.classes, flags.limit)
    outside = protocol.outside_masks(flags.masks, flags.dilate or 0, flags.least_score) if flags.masks else None
    _require_new_sheet(flags)
    load_tensorflow()
    from objrm.evaluate.trials import evaluate_removal

    result = evaluate_removal(protocol, outside, flags.checkpoint or "latest", flags.lpips, flags.sheet)
    return result, describe_removal(result)


def inpaint(flags: argparse.Namespace) -> Report:
    from data_prep.readers import read_dataset
    from data_prep.records import require_photos, shuffled
    from editcore.run import Run

    require_photos(photos := shuffled(read_dataset(flags.data).select(flags.split))[: flags.limit])
    trained_apart = flags.run and Run(flags.run).description()["config"]["task"] == "inpaint"
    _require_new_sheet(flags)
    load_tensorflow()
    from editcore.inpaint.evaluate import describe_fills, evaluate_fills
    from editcore.inpaint.filler import Filler
    from objrm.remover import Remover

    filler = Filler.load(Run(flags.run).exported()) if trained_apart else Remover.load(flags.run).two_stages.filler
    result = evaluate_fills(filler, photos, flags.seed, flags.lpips, flags.sheet)
    return result, describe_fills(result)


def _require_new_sheet(flags: argparse.Namespace) -> None:
    if flags.sheet and flags.sheet.exists():
        raise UserError(f"{flags.sheet} exists: choose another --sheet.")


def evaluate(flags: argparse.Namespace) -> None:
    measures = {
        "kid": folder_kid if flags.real else run_kid,
        "mask_iou": mask_iou,
        "removal": removal,
        "inpaint": inpaint,
    }
    result, text = measures[flags.measure](flags)
    print(text)
    if flags.json:
        flags.json.parent.mkdir(parents=True, exist_ok=True)
        flags.json.write_text(json.dumps(result, indent=2) + "\n")


def main() -> None:
    flags = parse_flags()
    run_command(lambda: evaluate(flags))


if __name__ == "__main__":
    main()
