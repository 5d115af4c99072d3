"""Remove objects from photos, or export a remover."""

import argparse
from pathlib import Path

from editcore.commands import Parser, add_editing_flags, run_command


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="objrm", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    remove = commands.add_parser("remove", help="edit photos at full size, into OUT/<stem>.png")
    add_editing_flags(remove)
    what = remove.add_mutually_exclusive_group(required=True)
    what.add_argument("--classes", nargs="+", action="extend", metavar="C", help="remove every object of these")
    what.add_argument("--mask", type=Path, metavar="FILE|DIR", help="a mask, or a folder of <stem>.png masks")
    remove.add_argument("--exact", action="store_true", help="fill --mask as it is, without growing or feathering it")

    export = commands.add_parser("export", help="write OUT/saved_model.pb")

    for command in (remove, export):
        command.add_argument("--run", help="default: the shipped model of Pascal's 20 classes")
        command.add_argument("--checkpoint", choices=("latest", "best"), default="latest")
        command.add_argument("--out", required=True, type=Path)
        command.add_argument("--overwrite", action="store_true", help="replace earlier output")
    flags = parser.parse_args()
    if flags.command == "remove" and flags.exact and not flags.mask:
        parser.error("--exact goes with --mask")
    return flags


def main() -> None:
    flags = parse_flags()
    from objrm import commands

    run_command(lambda: getattr(commands, flags.command)(flags))


if __name__ == "__main__":
    main()
