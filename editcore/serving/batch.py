"""Editing a folder of photos: naming the outputs, overwriting nothing, and going on past a bad photo."""

import json
import math
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from data_prep.geometry import bounding_box
from data_prep.images import (
    SUFFIXES,
    Photo,
    apply_orientation,
    list_images,
    photo_size,
    read_header,
    read_photo,
    write_photo,
)
from data_prep.masks import read_mask, write_mask
from data_prep.readers.align import orientation_between
from editbase.errors import UserError
from editbase.files import require_writable
from editbase.parallel import ordered_map

_MAX_AT_ONCE = 4
_LARGE = 4_000_000  # pixels; only one such photo is in memory at a time


class Edited(NamedTuple):
    """What an editor made of one photo. All arrays have its height and width."""

    pixels: np.ndarray
    changed: np.ndarray
    """Boolean: where `pixels` may differ from the photo's."""
    report: dict[str, Any]
    """What else the photo's JSON line says."""
    opaque: np.ndarray | None = None
    """Boolean: new objects, which show even where the photo was transparent."""


Edit = Callable[[np.ndarray, np.ndarray | None], Edited]
"""From a photo's RGB pixels, and its mask if there is one."""


class Job(NamedTuple):
    """The files of one photo's edit."""

    photo: Path
    output: Path
    masks: Path | None
    """Its mask, or the folder to look for that in."""
    saved_mask: Path | None


class Outcome(NamedTuple):
    photo: Path
    report: dict[str, Any]
    error: str = ""


def plan_jobs(
    photos: Path,
    out: Path,
    *,
    masks: Path | None = None,
    save_masks: Path | None = None,
    file_format: str = "png",
    overwrite: bool = False,
) -> list[Job]:
    """A job for a photo, or for each in a folder. This raises unless every output can be written."""
    files = list_images(photos)
    jobs = [
        Job(file, out / f"{name}.{file_format}", masks, save_masks / f"{name}.png" if save_masks else None)
        for file, name in zip(files, output_names(files), strict=True)
    ]
    outputs = [file for job in jobs for file in (job.output, job.saved_mask) if file]
    require_writable(outputs, files + (list_images(masks) if masks else []), overwrite=overwrite)
    return jobs


def edit_files(jobs: Sequence[Job], edit: Edit) -> Iterator[Outcome]:
    """Do the jobs, several at once, and give their outcomes in order. One that fails does not stop the rest."""
    one_large = threading.Lock()

    def attempt(job: Job) -> Outcome:
        try:
            with one_large if math.prod(photo_size(job.photo)) > _LARGE else nullcontext():
                return Outcome(job.photo, _edit_file(job, edit))
        except Exception as error:  # be it the file, the memory or the output's format, the next photo may fare better
            cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}".splitlines()[0]
            return Outcome(job.photo, {}, cause if str(job.photo) in cause else f"{job.photo}: {cause}")

    # The first goes alone, as it traces the graphs. Later, one photo's serial parts fill the gaps in another's.
    workers = min(os.cpu_count() or 1, _MAX_AT_ONCE)
    return chain(map(attempt, jobs[:1]), ordered_map(attempt, jobs[1:], workers, workers + 1))


def print_outcomes(outcomes: Iterable[Outcome]) -> int:
    """Print a JSON line for each photo edited, and at the end those that failed. Gives the exit status."""
    errors = []
    for outcome in outcomes:
        if outcome.error:
            errors.append(outcome.error)
        else:
            print(json.dumps({"photo": str(outcome.photo)} | outcome.report), flush=True)
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    return 1 if errors else 0


def _edit_file(job: Job, edit: Edit) -> dict[str, Any]:
    photo, mask = read_photo(job.photo), None
    if job.masks:  # one that was drawn on the photo as it is stored, lying on its side, is turned with it
        mask = read_mask(mask_file(job.masks, job.photo, job.output.stem))
        mask = apply_orientation(mask, orientation_between(mask.shape, read_header(job.photo)) or 1)
    pixels, changed, report, opaque = edit(photo.pixels, mask)
    if (alpha := photo.alpha) is not None and alpha.min() < 255:  # filled in, so that it shows no old shape
        alpha = cv2.inpaint(np.ascontiguousarray(alpha), changed.astype(np.uint8), 1, cv2.INPAINT_NS)
        if opaque is not None:
            alpha[opaque] = 255
    write_photo(job.output, Photo(pixels, alpha, photo.profile))
    if job.saved_mask:
        write_mask(job.saved_mask, changed)
    return {
        "output": str(job.output),
        "changed_share": round(float(changed.mean()), 6),
        "changed_box": bounding_box(changed) if changed.any() else None,
    } | report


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
