"""The flags that both editors' commands share."""

import argparse
from pathlib import Path


def add_editing_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("photos", type=Path, nargs="+", metavar="PATH", help="photos, and folders with subfolders")
    command.add_argument("--invert-mask", action="store_true", help="--mask is dark on light, or erased")
    command.add_argument("--allow-whole-mask", action="store_true", help="accept a --mask of nearly the whole photo")
    command.add_argument("--format", choices=("png", "jpg", "webp", "same"), default="png", help="default: png")
    command.add_argument("--keep-metadata", action="store_true", help="keep the date, the camera and the place")
    command.add_argument("--save-masks", type=Path, metavar="DIR", help="write where pixels may have changed")


def add_mask_flag(command: argparse._ActionsContainer) -> None:
    meaning = "a mask, or a folder of <stem>.png or <stem>_mask001.png masks; several are joined"
    command.add_argument("--mask", type=Path, action="append", metavar="FILE|DIR", help=meaning)


def check_editing_flags(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> None:
    if (flags.invert_mask or flags.allow_whole_mask) and not flags.mask:
        parser.error("--invert-mask and --allow-whole-mask go with --mask")


def add_inpainter_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument("--inpainter", metavar="RUN", help="fill holes with this --task inpaint run")
