"""The flags that both editors' commands share."""

import argparse
from pathlib import Path


def add_editing_flags(command: argparse.ArgumentParser) -> None:
    """Those that `Outputs` reads, but for `--mask`, `--out` and `--overwrite`."""
    command.add_argument("photos", type=Path, metavar="PHOTO|DIR")
    command.add_argument("--format", choices=("png", "jpg", "webp"), default="png")
    command.add_argument("--save-masks", type=Path, metavar="DIR", help="write where pixels may have changed")
