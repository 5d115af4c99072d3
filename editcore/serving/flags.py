"""The flags that both editors' commands share."""

import argparse
from pathlib import Path


def add_editing_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("photos", type=Path, metavar="PHOTO|DIR")
    command.add_argument("--format", choices=("png", "jpg", "webp"), default="png")
    command.add_argument("--save-masks", type=Path, metavar="DIR", help="write where pixels may have changed")


def add_inpainter_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument("--inpainter", metavar="RUN", help="fill holes with this --task inpaint run")
