"""Check a dataset as training will read it."""

import argparse
import sys
from pathlib import Path

from editbase.cli import Parser, run_command


def parse_flags() -> argparse.Namespace:
    parser = Parser(prog="data_prep", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser("check", help="count each class, name every bad file and draw a preview sheet")
    check.add_argument("data", metavar="DIR")
    check.add_argument("--sheet", type=Path, metavar="FILE.png", help="default: under runs/previews/, drawn anew")
    check.add_argument("--overwrite", action="store_true", help="replace an earlier --sheet")
    flags = parser.parse_args()
    if flags.sheet and flags.sheet.suffix != ".png":
        parser.error(f"--sheet names a .png file, not {flags.sheet}")
    return flags


def check(flags: argparse.Namespace) -> int:
    from data_prep.check import counts_table, faults, preview
    from data_prep.images import Photo, write_photo
    from data_prep.readers import read_dataset
    from editbase.files import RUNS, folder_name, require_writable

    dataset = read_dataset(flags.data)
    sheet = flags.sheet or RUNS / "previews" / f"{folder_name(dataset.root.resolve().stem)}.png"
    require_writable([sheet], (r.path for r in dataset.records), overwrite=flags.overwrite or not flags.sheet)
    print(f"{dataset.root}: {len(dataset.records)} photos, in the layout {dataset.layout}.")
    if dataset.made_val:
        print("It has no val or test split of its own, so val is a seeded share of its photos.")
    print(counts_table(dataset))
    found = faults(dataset.records)
    if (picture := preview(dataset)) is not None:
        write_photo(sheet, Photo(picture))
        print(f"Preview: {sheet}")
    print(f"{len(found)} bad files." if found else "No bad files.", flush=True)
    for fault in found:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if found else 0


def main() -> None:
    flags = parse_flags()
    run_command(lambda: check(flags))


if __name__ == "__main__":
    main()
