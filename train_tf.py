"""Train a translator, a remover or one of their helper networks. The same command again continues the run."""

import argparse
import importlib
import math
import time
from typing import TYPE_CHECKING

from data_prep.commands import Parser, run_command
from data_prep.environment import give_each_lane_a_core, load_tensorflow
from data_prep.errors import UserError, unknown
from instamask.supervision import SUPERVISIONS

if TYPE_CHECKING:
    from data_prep.records import Dataset
    from editcore.config import RunConfig
    from editcore.run import Run

TASKS = {
    "translate": "instamask",
    "remove": "objrm",
    "grabcut": "instamask.grabcut",
    "coseg": "instamask.coseg",
    "inpaint": "editcore.inpaint",
    "judge": "objrm.judge",
}
"""Each task's package has a `config` module with `PRESETS` and their `DEMO_CHANGES`, and a `trainer` with `prepare`."""
_SETTING_FLAGS = (
    *("data", "seed", "supervision", "source", "target", "mask_run"),
    *("classes", "prior", "prior_data", "prior_count"),
)


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = Parser(description=__doc__)
    parser.add_argument("--task", required=True, choices=TASKS)
    parser.add_argument("--data", metavar="DIR", help="a dataset in any known layout (default: the built-in demo set)")
    parser.add_argument("--preset", choices=("fast", "paper"), default="fast")
    parser.add_argument("--run", help="the run folder (default: under runs/, named after the task and the classes)")
    parser.add_argument("--steps", type=int, metavar="N", help="the step to stop at (default: the preset's last)")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop cleanly this long after the command starts")
    parser.add_argument("--seed", type=int, metavar="S")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change settings")
    parser.add_argument("--dry-run", action="store_true", help="check the data, print every setting, and stop")
    translate = parser.add_argument_group("--task translate")
    translate.add_argument("--supervision", choices=SUPERVISIONS, help="where masks come from (default: grabcut)")
    translate.add_argument("--source", metavar="CLASS", help="data of two classes needs neither this nor --target")
    translate.add_argument("--target", metavar="CLASS", help="both directions are trained")
    translate.add_argument("--mask-run", metavar="RUN", help="a grabcut or coseg run, instead of the shipped one")
    remove = parser.add_argument_group("--task remove; --classes is for judge too")
    remove.add_argument("--classes", nargs="+", metavar="C", help="default: Pascal's 20 if the data has them, else all")
    remove.add_argument("--prior", choices=("none", "boxes", "pascal"), help="default: pascal with --prior-data")
    remove.add_argument("--prior-data", metavar="VOC", help="a dataset whose masks, without its photos, are the prior")
    remove.add_argument("--prior-count", type=int, metavar="N", help="masks a class (default: all)")
    flags = parser.parse_args(arguments)
    if flags.prior_data and not flags.prior:
        flags.prior = "pascal"
    for name in ("steps", "minutes"):
        if getattr(flags, name) is not None and not getattr(flags, name) > 0:
            parser.error(f"--{name} must be above 0, not {getattr(flags, name)}")
    return flags


def make_config(flags: argparse.Namespace) -> "RunConfig":
    """The preset; then what the demo set changes, if it is used; then the flags and `--set`, and what they imply."""
    from data_prep.demo import DEMO
    from editcore.config import parse_assignments

    module = importlib.import_module(f"{TASKS[flags.task]}.config")
    if flags.preset not in module.PRESETS:
        raise unknown("preset", flags.preset, module.PRESETS)
    preset = module.PRESETS[flags.preset]
    demo = {} if flags.data is not None else module.DEMO_CHANGES.get(flags.preset, {}) | {"data": DEMO}
    changes = {}
    for key in _SETTING_FLAGS:
        if (value := getattr(flags, key)) is not None:
            if key not in preset.flat():
                raise UserError(f"--task {flags.task} takes no --{key.replace('_', '-')}.")
            changes[key] = value
    changes |= parse_assignments(flags.set)
    return preset.changed(demo | preset.implied(changes) | changes).anchored()


def plan(flags: argparse.Namespace) -> tuple["RunConfig", "Dataset", "Run"]:
    """Everything that can be checked without TensorFlow."""
    from data_prep.files import RUNS
    from data_prep.readers import read_dataset
    from editcore.run import Run

    config = make_config(flags)
    dataset = read_dataset(config.data, masks=config.needs_masks)
    config = config.completed(dataset)
    config.check(dataset)
    run = Run(flags.run or RUNS / config.run_name)
    run.require_free_for(config)
    return config, dataset, run


def train(flags: argparse.Namespace) -> None:
    deadline = time.monotonic() + 60 * (flags.minutes or math.inf)
    config, dataset, run = plan(flags)
    if flags.data is None:
        print("No --data: using the demo set, pictures drawn by code. Its figures say nothing about photos.")
    if flags.dry_run:
        print(
            *(f"{key} = {value!r}" for key, value in config.flat().items()), f"Would train in {run.folder}.", sep="\n"
        )
        return

    from editcore.cluster import Worker

    if chief := Worker.find().is_chief:
        run.require_idle()
    give_each_lane_a_core(config.LANES)
    load_tensorflow()
    from editcore.devices import Devices
    from editcore.loop import Trainer

    devices = Devices.find(config.precision)
    trainer = importlib.import_module(f"{TASKS[flags.task]}.trainer")
    Trainer(trainer.prepare(config, dataset), config, run, devices).train(flags.steps, deadline)
    print(f"Done. See {run.report_file}." if chief else "Done. The chief has the run folder.")


def main() -> None:
    flags = parse_flags()
    run_command(lambda: train(flags))


if __name__ == "__main__":
    main()
