"""Make masks, translate photos, or export a trained translator."""

import argparse
from pathlib import Path

from editbase.cli import Parser, count, run_command
from editcore.segment.coseg import GROUP
from editcore.serving.flags import add_choosing_flags, add_editing_flags, add_inpainter_flag, check_editing_flags
from instamask.masks import GROUP_HELP, SUPERVISIONS


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="instamask", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    masks = commands.add_parser("masks", help="write a dataset's masks as OUT/<class>/<stem>.png")
    masks.add_argument("--data", required=True, metavar="DIR")
    masks.add_argument("--supervision", required=True, choices=[name for name in SUPERVISIONS if name != "none"])
    masks.add_argument("--classes", required=True, nargs="+", metavar="C")
    masks.add_argument("--split", metavar="S", help="default: every photo")
    masks.add_argument("--group", type=count, default=GROUP, metavar="N", help=GROUP_HELP)

    translate = commands.add_parser("translate", help="edit photos at full size, into OUT/<stem>.png")
    add_editing_flags(translate)
    translate.add_argument("--to", required=True, metavar="CLASS")
    add_choosing_flags(translate)

    export = commands.add_parser("export", help="write OUT/saved_model.pb")
    export.add_argument("--to", metavar="CLASS", help="chooses the translator, in place of --run")

    for command in (translate, export):
        command.add_argument("--run", help="default: the newest under runs/ that knows --to, or else the shipped one")
        command.add_argument("--checkpoint", choices=("best", "latest"), default="best")
        add_inpainter_flag(command)
    for command in (masks, translate, export):
        command.add_argument("--mask-run", metavar="RUN", help="a grabcut or coseg run, instead of the shipped one")
        command.add_argument("--out", required=True, type=Path)
        command.add_argument("--overwrite", action="store_true", help="replace earlier output")
    flags = parser.parse_args()
    if flags.command == "translate":
        check_editing_flags(parser, flags)
    if flags.command == "translate" and flags.mask_run and not flags.box:
        parser.error("--mask-run turns boxes into masks, so it goes with --box")
    return flags


def main() -> None:
    flags = parse_flags()
    from instamask import commands

    run_command(lambda: getattr(commands, flags.command)(flags))


if __name__ == "__main__":
    main()
