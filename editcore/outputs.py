"""Editing a folder of photos: naming the outputs, overwriting nothing, and going on past a bad photo."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from data_prep.errors import UserError
from data_prep.images import SUFFIXES, Photo


def output_names(photos: Sequence[Path]) -> list[str]:
    """Each photo's stem. Photos that share one, in any letter case, keep their suffix too, and then get a number."""
    shared = Counter(photo.stem.casefold() for photo in photos)
    names, taken = [], {stem for stem, count in shared.items() if count == 1}
    for photo in photos:
        name, copy = photo.stem, 1
        if shared[name.casefold()] > 1:
            name = photo.name
            while name.casefold() in taken:
                copy += 1
                name = f"{photo.name}-{copy}"
            taken.add(name.casefold())
        names.append(name)
    return names


def folder_name(name: str) -> str:
    """A class's name as one path component."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name) or "_"


def require_writable(outputs: Sequence[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before anything is written, to replace an input, or any other file unless told to."""
    protected, places = {path.resolve() for path in inputs}, Counter(path.resolve() for path in outputs)
    for path in outputs:
        if path.resolve() in protected:
            raise UserError(f"{path} is an input, and would be replaced: choose another output folder.")
        if places[path.resolve()] > 1:
            raise UserError(f"Two outputs would both be {path}: give them different folders.")
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists: choose another output folder, or give --overwrite.")


def mask_file(masks: Path, photo: Path, name: str) -> Path:
    """`masks` itself, or the image in that folder that has the photo's output `name` or its stem."""
    if not masks.is_dir():
        return masks
    suffixes = sorted(SUFFIXES, key=lambda suffix: suffix != ".png")
    files = (
        masks / f"{stem}{case(end)}" for stem in (name, photo.stem) for end in suffixes for case in (str, str.upper)
    )
    if (found := next((file for file in files if file.is_file()), None)) is None:
        raise UserError(f"{masks} has no mask named {name}.png.")
    return found


def edited_photo(original: Photo, pixels: np.ndarray, changed: np.ndarray, opaque: np.ndarray) -> Photo:
    """`pixels` with the original's profile and alpha. Alpha is filled in where `changed`, so it shows no old shape."""
    alpha = original.alpha
    if alpha is not None and alpha.min() < 255:
        alpha = cv2.inpaint(np.ascontiguousarray(alpha), changed.astype(np.uint8), 1, cv2.INPAINT_NS)
        alpha[opaque] = 255
    return Photo(pixels, alpha, original.profile)


def edit_each(photos: Sequence[Path], edit: Callable[[Path], dict[str, Any]]) -> int:
    """Print one JSON line for each photo edited, list those that failed at the end, and give the exit status."""
    failures = []
    for photo in photos:
        try:
            print(json.dumps({"photo": str(photo)} | edit(photo)), flush=True)
        except UserError as error:
            failures.append(f"error: {error}" if str(photo) in str(error) else f"error: {photo}: {error}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0
