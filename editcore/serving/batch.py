"""Editing a batch of photos: going on past a bad one, stopping when asked, and accounting for every file."""

import json
import math
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_prep.geometry import bounding_box
from data_prep.images import (
    apply_orientation,
    opened,
    photo_size,
    read_header,
    read_photo,
    write_photo,
    write_unchanged,
)
from data_prep.masks import is_dilated, mask_union, read_mask, require_part, scale_mask, write_mask
from data_prep.metadata import kept_exif
from data_prep.photo import Photo
from data_prep.readers.align import orientation_between
from editbase.cli import on_interrupt
from editbase.environment import release_freed_memory
from editbase.errors import UserError, one_line
from editbase.parallel import ordered_map
from editcore.serving.plan import BatchOptions, Job, Plan

_MAX_AT_ONCE = 4
_LARGE = 4_000_000  # pixels; only one such photo is in memory at a time
_HUGE = 60_000_000


class Request(NamedTuple):
    """One photo, for an editor."""

    pixels: np.ndarray
    """RGB uint8."""
    mask: np.ndarray | None = None
    """The union of its masks, checked and at its size."""
    dilated: bool = False
    """Whether they all came from `--save-masks`, and so need no more room."""


class Edited(NamedTuple):
    """What an editor made of one photo. All arrays have its height and width."""

    pixels: np.ndarray
    changed: np.ndarray
    """Boolean: where `pixels` may differ from the photo's."""
    report: dict[str, Any]
    """What else the photo's JSON line says. A "note" is repeated at the end."""
    opaque: np.ndarray | None = None
    """Boolean: new objects, which show even where the photo was transparent."""


Edit = Callable[[Request], Edited]


class Outcome(NamedTuple):
    report: dict[str, Any]
    error: str = ""


def run_batch(plan: Plan, load: Callable[[], Edit]) -> int:
    """Print a JSON line for each photo written, and at the end a count. Gives the exit status.

    `load` is called if there is work to do. Ctrl-C and SIGTERM let the photos that were begun finish.
    """
    outcomes: list[Outcome] = []
    stop = threading.Event()
    try:
        if any(map(_is_huge, plan.jobs)):
            release_freed_memory()
        with on_interrupt():
            for outcome in _edit_files(plan, load(), stop) if plan.jobs else ():
                outcomes.append(outcome)
                if not outcome.error:
                    print(json.dumps(outcome.report), flush=True)
    except KeyboardInterrupt:
        stop.set()
    _print_count(plan, outcomes)
    if left := len(plan.jobs) - len(outcomes):
        raise KeyboardInterrupt(f"The same command goes on with the {left} left.")
    plan.journal.finish()
    return int(any(outcome.error for outcome in outcomes))


def _is_huge(job: Job) -> bool:
    with suppress(UserError):  # it fails in its turn
        return math.prod(photo_size(job.photo)) > _HUGE
    return False


def _edit_files(plan: Plan, edit: Edit, stop: threading.Event) -> Iterator[Outcome]:
    """Do the jobs, several at once, and give their outcomes in order. One that fails does not stop the rest."""
    one_large = threading.Lock()

    def attempt(job: Job) -> Outcome | None:
        try:
            with one_large if math.prod(photo_size(job.photo)) > _LARGE else nullcontext():
                return None if stop.is_set() else Outcome(_edit_file(plan, job, edit))
        except Exception as error:  # be it the file, the memory or the output's format, the next photo may fare better
            cause = one_line(error)
            return Outcome({}, cause if str(job.photo) in cause else f"{job.photo}: {cause}")

    # The first goes alone, as it traces the graphs. Later, one photo's serial parts fill the gaps in another's.
    workers, rest = min(os.cpu_count() or 1, _MAX_AT_ONCE), takewhile(lambda _: not stop.is_set(), plan.jobs[1:])
    with on_interrupt(stop):
        yield from filter(None, chain(map(attempt, plan.jobs[:1]), ordered_map(attempt, rest, workers, workers + 1)))


def _edit_file(plan: Plan, job: Job, edit: Edit) -> dict[str, Any]:
    options, identity = plan.options, job.identity(plan.settings)
    mask = _read_masks(job, options) if options.mask else None
    dilated = mask is not None and not options.invert_mask and all(map(is_dilated, job.masks))
    photo = read_source(job.photo, keep_metadata=options.keep_metadata)
    pixels, changed, report, opaque = edit(Request(photo.pixels, mask, dilated))
    box = bounding_box(changed) if changed.any() else None
    photo = Photo(pixels, profile=photo.profile) if options.preview else photo.edited(pixels, changed, opaque)
    with plan.journal.writing(job.output, identity) as draft:
        if box or options.preview:
            write_photo(draft, photo)
        else:
            write_unchanged(draft, photo, job.photo)
    if job.saved_mask:
        with plan.journal.writing(job.saved_mask, identity) as draft:
            write_mask(draft, changed, dilated=True)
    share = round(np.count_nonzero(changed) / changed.size, 6)
    return {"photo": str(job.photo), "output": str(job.output), "changed_share": share, "changed_box": box} | report


def read_source(path: Path, *, keep_metadata: bool = False) -> Photo:
    """A photo as the editors see it, with what its edit's file is to keep."""
    photo = read_photo(path).concealed()
    if not keep_metadata:
        return photo
    with opened(path) as image:
        return replace(photo, exif=kept_exif(image))


def _read_masks(job: Job, options: BatchOptions) -> np.ndarray:
    if not job.masks:
        raise UserError(f"{', '.join(map(str, options.mask or ()))} has no mask named {job.photo.stem}.png.")
    header, masks = read_header(job.photo), [read_mask(file, invert=options.invert_mask) for file in job.masks]
    try:
        # One that was drawn on the photo as it is stored, lying on its side, is turned with it.
        turned = (apply_orientation(mask, orientation_between(mask.shape, header) or 1) for mask in masks)
        union = mask_union([scale_mask(mask, header.size) for mask in turned])
        if not options.allow_whole_mask:
            require_part(union)
    except UserError as error:
        raise UserError(f"{', '.join(map(str, job.masks))} for {job.photo}: {error}") from error
    return union


def _print_count(plan: Plan, outcomes: Sequence[Outcome]) -> None:
    skipped: dict[str, list[Path]] = defaultdict(list)
    for path, reason in plan.skipped.items():
        skipped[reason].append(path)
    errors = [f"error: {outcome.error}" for outcome in outcomes if outcome.error]
    edited = sum(bool(outcome.report.get("changed_box")) for outcome in outcomes)
    lines = [f"skipped ({reason}): {', '.join(map(str, paths))}" for reason, paths in skipped.items()]
    lines += [f"{one.report['photo']}: {one.report['note']}" for one in outcomes if "note" in one.report]
    untouched = len(outcomes) - edited - len(errors)
    done = "previewed" if plan.options.preview else "edited"
    count = f"{edited} {done}, {untouched} nothing found, {len(plan.skipped)} skipped, {len(errors)} failed."
    print(*lines, *errors, count, sep="\n", file=sys.stderr)
