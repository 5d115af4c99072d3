"""Remove objects from photos, export a remover, or have people judge removals."""

import argparse
from pathlib import Path

from editbase.cli import Parser, count, run_command
from editcore.serving.flags import add_choosing_flags, add_editing_flags, add_inpainter_flag, check_editing_flags


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="objrm", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    remove = commands.add_parser("remove", help="edit photos at full size, into OUT/<stem>.png")
    add_editing_flags(remove)
    remove.add_argument("--classes", nargs="+", action="extend", metavar="C", help="every object of these")
    remove.add_argument("--like", type=Path, metavar="DIR", help="what a few example photos have in common")
    add_choosing_flags(remove)
    remove.add_argument("--threshold", type=float, metavar="T", help="the score that an object needs; lower finds more")
    remove.add_argument("--only-objects", action="store_true", help="leave shadows, and what people carry or ride")
    remove.add_argument("--exact", action="store_true", help="fill --mask as it is, without growing it")

    export = commands.add_parser("export", help="write OUT/saved_model.pb")

    for command in (remove, export):
        command.add_argument("--run", help="default: the shipped model of COCO's 80 classes")
        command.add_argument("--checkpoint", choices=("latest", "best"), default="latest")
        add_inpainter_flag(command)
        command.add_argument("--out", required=True, type=Path)
        command.add_argument("--overwrite", action="store_true", help="replace earlier output")

    study = commands.add_parser("study", help="make a blinded page on which people judge several models' edits")
    study.add_argument("edits", nargs="+", type=Path, metavar="DIR", help="each holds one model's edits of the photos")
    study.add_argument("--class", dest="name", default="person", metavar="C", help="what was removed (default: person)")
    study.add_argument("--count", type=count, default=100, metavar="N", help="photos to show (default: 100)")
    study.add_argument("--seed", type=count, default=0, help="chooses them")
    study.add_argument("--out", required=True, type=Path, help="gets study.html for the judges, and key.json for you")

    score = commands.add_parser("score", help="score the files that a study's judges saved")
    score.add_argument("answers", nargs="+", type=Path, metavar="ANSWERS.json")
    score.add_argument("--key", required=True, type=Path, metavar="key.json")
    score.add_argument("--json", type=Path, metavar="FILE", help="also write the result here")

    flags = parser.parse_args()
    if flags.command == "remove":
        check_editing_flags(parser, flags)
        if not (flags.classes or flags.like or flags.at or flags.box or flags.mask):
            parser.error("say what to remove, with --classes, --like, --at, --box or --mask")
        if flags.threshold is not None and not (0 < flags.threshold <= 1 and (flags.classes or flags.like)):
            parser.error("--threshold is above 0 and up to 1, and goes with --classes or --like")
    if flags.command == "study" and not flags.count:
        parser.error("--count cannot be zero")
    if flags.command == "remove" and flags.exact and not flags.mask:
        parser.error("--exact goes with --mask")
    return flags


def main() -> None:
    flags = parse_flags()
    from objrm import commands

    run_command(lambda: getattr(commands, flags.command)(flags))


if __name__ == "__main__":
    main()
