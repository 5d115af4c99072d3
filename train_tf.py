"""Train a translator, a remover or one of their helper networks. The same command again continues the run."""

import argparse

from editbase.cli import Parser, run_command
from instamask.masks import SUPERVISIONS

TASKS = {
    "translate": ("instamask.config", "instamask.training.task"),
    "remove": ("objrm.config", "objrm.training.task"),
    "grabcut": ("editcore.segment.grabcut.config", "editcore.segment.grabcut.task"),
    "coseg": ("editcore.segment.coseg.config", "editcore.segment.coseg.task"),
    "boxhead": ("editcore.segment.boxhead.config", "editcore.segment.boxhead.task"),
    "inpaint": ("editcore.inpaint.config", "editcore.inpaint.task"),
    "upscale": ("instamask.upscaler.config", "instamask.upscaler.task"),
    "judge": ("objrm.evaluation.judge.config", "objrm.evaluation.judge.task"),
}
"""Each task's two modules: one with its `PRESETS` and their `DEMO_CHANGES`, and one with `prepare`."""


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = Parser(description=__doc__)
    parser.add_argument("--task", required=True, choices=TASKS)
    parser.add_argument(
        "--data", nargs="+", metavar="DIR", help="in any known layout (default: the demo set); some tasks take several"
    )
    parser.add_argument("--preset", choices=("fast", "paper"), default="fast")
    parser.add_argument("--run", help="the run folder (default: under runs/, named after the task and the classes)")
    parser.add_argument("--steps", type=int, metavar="N", help="the step to stop at (default: the preset's last)")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop cleanly this long after the command starts")
    parser.add_argument("--seed", type=int, metavar="S")
    parser.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change settings")
    parser.add_argument("--no-export", dest="export", action="store_false", help="end with the checkpoints and report")
    parser.add_argument("--dry-run", action="store_true", help="check the data, print every setting, and stop")
    parser.add_argument(
        "--supervision",
        choices=(*SUPERVISIONS, "labels"),
        help="translate: any but labels (default: grabcut); remove: labels (the default), grabcut or full",
    )
    translate = parser.add_argument_group("--task translate")
    translate.add_argument("--source", metavar="CLASS", help="data of two classes needs neither this nor --target")
    translate.add_argument("--target", metavar="CLASS", help="both directions are trained")
    translate.add_argument("--mask-run", metavar="RUN", help="a grabcut or coseg run, instead of the shipped one")
    remove = parser.add_argument_group("--task remove; --classes is for judge too")
    remove.add_argument("--classes", nargs="+", metavar="C", help="default: Pascal's 20 if the data has them, else all")
    remove.add_argument("--prior", choices=("none", "boxes", "pascal"), help="default: pascal with --prior-data")
    remove.add_argument("--prior-data", metavar="VOC", help="a dataset whose masks, without its photos, are the prior")
    remove.add_argument("--prior-count", type=int, metavar="N", help="masks a class (default: all)")
    flags = parser.parse_args(arguments)
    flags.config_module, flags.task_module = TASKS[flags.task]
    flags.data, *more = flags.data or [None]
    flags.more_data = more or None
    if flags.prior_data and not flags.prior:
        flags.prior = "pascal"
    for name in ("steps", "minutes"):
        if getattr(flags, name) is not None and not getattr(flags, name) > 0:
            parser.error(f"--{name} must be above 0, not {getattr(flags, name)}")
    return flags


def main() -> None:
    flags = parse_flags()
    from editcore.training.command import train

    run_command(lambda: train(flags))


if __name__ == "__main__":
    main()
