"""The flags that both editors' commands share."""

import argparse
from pathlib import Path


def box(text: str) -> tuple[float, ...]:
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"a box is four numbers, X0,Y0,X1,Y1, not {text!r}") from None
    if not (x0 < x1 and y0 < y1):
        raise argparse.ArgumentTypeError(f"a box is two corners, with X0 < X1 and Y0 < Y1, not {text!r}")
    return x0, y0, x1, y1


def point(text: str) -> tuple[float, ...]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"a point is two numbers, X,Y, not {text!r}") from None
    return x, y


def keep(text: str) -> str | tuple[float, ...]:
    if text != "main" and text.count(",") not in (1, 3):
        raise argparse.ArgumentTypeError(f"it takes main, X,Y or X0,Y0,X1,Y1, not {text!r}")
    return text if text == "main" else point(text) if text.count(",") == 1 else box(text)


def add_choosing_flags(command: argparse.ArgumentParser) -> None:
    """Points and boxes are in the upright photo's pixels."""
    command.add_argument("--at", type=point, action="append", metavar="X,Y", help="the object there; it may repeat")
    command.add_argument(
        "--box", type=box, metavar="X0,Y0,X1,Y1", action="extend", nargs="+", help="the object in each"
    )
    masks = "a mask, or a folder of <stem>.png or <stem>_mask001.png masks; several are joined"
    command.add_argument("--mask", type=Path, action="append", metavar="FILE|DIR", help=masks)
    spare = "spare the largest object, or the one there; it may repeat"
    command.add_argument("--keep", type=keep, action="append", metavar="main|X,Y|X0,Y0,X1,Y1", help=spare)
    command.add_argument("--preview", action="store_true", help="draw what would go, numbered, and edit nothing")


def add_editing_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("photos", type=Path, nargs="+", metavar="PATH", help="photos, and folders with subfolders")
    command.add_argument("--invert-mask", action="store_true", help="--mask is dark on light, or erased")
    command.add_argument("--allow-whole-mask", action="store_true", help="accept a --mask of nearly the whole photo")
    command.add_argument("--format", choices=("png", "jpg", "webp", "same"), default="png", help="default: png")
    command.add_argument("--keep-metadata", action="store_true", help="keep the date, the camera and the place")
    command.add_argument("--save-masks", type=Path, metavar="DIR", help="write where pixels may have changed")


def check_editing_flags(parser: argparse.ArgumentParser, flags: argparse.Namespace) -> None:
    if (flags.invert_mask or flags.allow_whole_mask) and not flags.mask:
        parser.error("--invert-mask and --allow-whole-mask go with --mask")
    if flags.preview and flags.save_masks:
        parser.error("--preview edits nothing, so it saves no masks")


def add_inpainter_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--inpainter", metavar="RUN|FILE.onnx", help="a --task inpaint run, or MI-GAN's or LaMa's file"
    )
