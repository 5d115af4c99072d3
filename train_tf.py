"""Train a translator, a remover or one of their helper networks. The same command again continues the run."""

import argparse
import importlib
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

from data_prep.errors import UserError, unknown
from editcore.commands import Parser, run_command
from editcore.environment import load_tensorflow

if TYPE_CHECKING:
    from editcore.config import RunConfig

TASKS = {
    "translate": "instamask",
    "remove": "objrm",
    "grabcut": "instamask.grabcut",
    "inpaint": "editcore.inpaint",
    "judge": "objrm.judge",
}
"""Each task's package has a `config` module with `PRESETS` and `DEMO_CHANGES`, and a `trainer` with `prepare`."""
_SETTING_FLAGS = (
    *("data", "seed", "supervision", "source", "target", "mask_run"),
    *("classes", "prior", "prior_data", "prior_count"),
)


def parse_flags() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    parser.add_argument("--task", required=True, choices=TASKS)
    parser.add_argument("--data", metavar="DIR", help="a dataset in any known layout (default: the built-in demo set)")
    parser.add_argument("--preset", default="fast", help="fast (default), or paper for --task remove")
    parser.add_argument("--run", help="the run folder (default: under runs/, named after the task and the classes)")
    parser.add_argument("--steps", type=int, metavar="N", help="the step to stop at (default: the preset's last)")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop cleanly this long after the command starts")
    parser.add_argument("--seed", type=int, metavar="S")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change settings")
    parser.add_argument("--dry-run", action="store_true", help="check the data, print every setting, and stop")
    translate = parser.add_argument_group("--task translate")
    translate.add_argument(
        "--supervision", metavar="NAME", help="where masks come from: grabcut (default), box or full"
    )
    translate.add_argument("--source", metavar="CLASS")
    translate.add_argument("--target", metavar="CLASS", help="both directions are trained")
    translate.add_argument("--mask-run", metavar="RUN", help="your own --task grabcut run, instead of the shipped one")
    remove = parser.add_argument_group("--task remove; --classes is for judge too")
    remove.add_argument("--classes", nargs="+", metavar="C", help="default: Pascal's 20 if the data has them, else all")
    remove.add_argument("--prior", choices=("none", "boxes", "pascal"), help="default: pascal with --prior-data")
    remove.add_argument("--prior-data", metavar="VOC", help="a dataset whose masks, without its photos, are the prior")
    remove.add_argument("--prior-count", type=int, metavar="N", help="masks a class (default: all)")
    flags = parser.parse_args()
    if flags.prior_data and not flags.prior:
        flags.prior = "pascal"
    for name in ("steps", "minutes"):
        if getattr(flags, name) is not None and not getattr(flags, name) > 0:
            parser.error(f"--{name} must be above 0, not {getattr(flags, name)}")
    return flags


def make_config(flags: argparse.Namespace) -> "RunConfig":
    """The preset; then what the demo set changes, if it is used; then the flags; then `--set`."""
    from data_prep.demo import DEMO
    from editcore.config import parse_assignments

    module = importlib.import_module(f"{TASKS[flags.task]}.config")
    if flags.preset not in module.PRESETS:
        raise unknown("preset", flags.preset, module.PRESETS)
    preset = module.PRESETS[flags.preset]
    changes = {} if flags.data is not None else module.DEMO_CHANGES | {"data": DEMO}
    for key in _SETTING_FLAGS:
        if (value := getattr(flags, key)) is not None:
            if key not in preset.flat():
                raise UserError(f"--task {flags.task} takes no --{key.replace('_', '-')}.")
            changes[key] = str(Path(value).resolve()) if key in preset.PATHS else value
    return preset.changed(changes | parse_assignments(flags.set))


def train(flags: argparse.Namespace) -> None:
    from data_prep.readers import read_dataset
    from editcore.run import RUNS, Run

    deadline = time.monotonic() + 60 * (flags.minutes or math.inf)
    config = make_config(flags)
    dataset = read_dataset(config.data)
    config = config.completed(dataset)
    config.check(dataset)
    run = Run(flags.run or RUNS / config.run_name)
    run.require_free_for(config)
    if flags.data is None:
        print("No --data: using the demo set, pictures drawn by code. Its figures say nothing about photos.")
    if flags.dry_run:
        print(
            *(f"{key} = {value!r}" for key, value in config.flat().items()), f"Would train in {run.folder}.", sep="\n"
        )
        return

    load_tensorflow()
    from editcore.loop import Trainer

    trainer = importlib.import_module(f"{TASKS[flags.task]}.trainer")
    Trainer(trainer.prepare(config, dataset), config, run).train(flags.steps, deadline)
    print(f"Done. See {run.report_file}.")


def main() -> None:
    flags = parse_flags()
    run_command(lambda: train(flags))


if __name__ == "__main__":
    main()
