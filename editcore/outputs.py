"""Editing a folder of photos: naming the outputs, overwriting nothing, and going on past a bad photo."""

import json
import math
import os
import sys
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from data_prep.errors import UserError
from data_prep.files import require_writable
from data_prep.fitting import orientation_between
from data_prep.geometry import bounding_box
from data_prep.images import (
    SUFFIXES,
    Photo,
    list_images,
    photo_size,
    read_header,
    read_mask,
    upright,
    write_mask,
    write_photo,
)
from data_prep.parallel import mapped

_MOST_AT_ONCE = 4
_LARGE = 4_000_000  # pixels; only one such photo is in memory at a time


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


def require_export_folder(folder: Path, *, overwrite: bool) -> None:
    contents = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    if contents - {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}:
        raise UserError(f"{folder} holds other files than a SavedModel: choose another --out.")
    if contents and not overwrite:
        raise UserError(f"{folder} holds a SavedModel already: choose another --out, or give --overwrite.")


class Outputs:
    """Where an editing command's results go, by its flags. Nothing is written unless all of it can be."""

    def __init__(self, flags: Namespace) -> None:
        self.photos, self._masks = list_images(flags.photos), flags.mask
        self._names = dict(zip(self.photos, output_names(self.photos), strict=True))
        self._edits = {photo: flags.out / f"{name}.{flags.format}" for photo, name in self._names.items()}
        self._used = {
            photo: flags.save_masks / f"{name}.png" for photo, name in self._names.items() if flags.save_masks
        }
        inputs = self.photos + (list_images(flags.mask) if flags.mask else [])
        require_writable([*self._edits.values(), *self._used.values()], inputs, overwrite=flags.overwrite)

    def given_mask(self, photo: Path) -> np.ndarray | None:
        """One that was drawn on the photo as it is stored, lying on its side, is turned with it."""
        if not self._masks:
            return None
        mask, header = read_mask(mask_file(self._masks, photo, self._names[photo])), read_header(photo)
        return upright(mask, orientation_between(mask.shape, header) or 1)

    def write(self, photo: Path, edited: Photo, changed: np.ndarray) -> dict[str, Any]:
        """Gives what the photo's JSON line says of it."""
        write_photo(self._edits[photo], edited)
        if self._used:
            write_mask(self._used[photo], changed)
        return {
            "output": str(self._edits[photo]),
            "changed_share": round(float(changed.mean()), 6),
            "changed_box": bounding_box(changed) if changed.any() else None,
        }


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


def edited_photo(original: Photo, pixels: np.ndarray, changed: np.ndarray, opaque: np.ndarray | None = None) -> Photo:
    """`pixels` with the original's profile and alpha. Alpha is filled in where `changed`, so it shows no old shape."""
    alpha = original.alpha
    if alpha is not None and alpha.min() < 255:
        alpha = cv2.inpaint(np.ascontiguousarray(alpha), changed.astype(np.uint8), 1, cv2.INPAINT_NS)
        if opaque is not None:
            alpha[opaque] = 255
    return Photo(pixels, alpha, original.profile)


def edit_each(photos: Sequence[Path], edit: Callable[[Path], dict[str, Any]]) -> int:
    """Print a JSON line for each photo edited, in order; list those that failed at the end; give the exit status."""
    one_large = threading.Lock()

    def attempt(photo: Path) -> dict[str, Any] | str:
        try:
            with one_large if math.prod(photo_size(photo)) > _LARGE else nullcontext():
                return {"photo": str(photo)} | edit(photo)
        except Exception as error:  # be it the file, the memory or the output's format, the next photo may fare better
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}".splitlines()[0]
            return f"error: {cause}" if str(photo) in cause else f"error: {photo}: {cause}"

    # The first goes alone, as it traces the graphs. Later, one photo's serial parts fill the gaps in another's.
    failures, workers = [], min(os.cpu_count() or 1, _MOST_AT_ONCE)
    for result in chain(map(attempt, photos[:1]), mapped(attempt, photos[1:], workers, workers + 1)):
        if isinstance(result, str):
            failures.append(result)
        else:
            print(json.dumps(result), flush=True)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0
