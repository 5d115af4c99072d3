"""What a command that edits photos will do. Nothing is written until all of it is known to be possible."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from data_prep.encoders import ENCODERS
from editbase.files import require_writable
from editcore.serving.journal import Journal, fingerprint
from editcore.serving.paths import find_masks, find_photos, output_stems

_PLACES = ("photos", "out", "overwrite", "save_masks", "mask", "run", "checkpoint", "inpainter", "mask_run")
"""Flags that only say where files are. Every other flag is part of an edit's identity."""


class Job(NamedTuple):
    """The files of one photo's edit."""

    photo: Path
    masks: Sequence[Path]
    output: Path
    saved_mask: Path | None

    @property
    def outputs(self) -> list[Path]:
        return [self.output, *([self.saved_mask] if self.saved_mask else [])]

    def identity(self, settings: str) -> str:
        return fingerprint([settings, self.photo, self.masks])


class Plan(NamedTuple):
    flags: Namespace
    settings: str
    """A digest of the flags and the model."""
    journal: Journal
    jobs: list[Job]
    skipped: dict[Path, str]
    """With the reasons."""


def plan_batch(flags: Namespace, model: Sequence[Path] = ()) -> Plan:
    """From the flags of `add_editing_flags`, and the files of the `model`: its config and all its weights.

    A flag that is a `Path` counts by its content. This raises unless every output can be written.
    """
    values = {name: value for name, value in vars(flags).items() if name not in _PLACES}
    releases = [found.version for found in metadata.distributions(name="sceneedit")][:1]
    settings, journal, masks = fingerprint([values, model, releases]), Journal(flags.out), flags.mask or []
    photos, skipped = find_photos(flags.photos, flags.out, [flags.out, flags.save_masks or flags.out], masks)
    used = {file.resolve() for files in find_masks(output_stems(photos), masks).values() for file in files}
    # A mask is not edited, unless it is all there is: a cut-out may be its own mask.
    stems = output_stems({photo: place for photo, place in photos.items() if photo.resolve() not in used} or photos)

    jobs, foreign, own = [], [], []
    for photo, files in find_masks(stems, masks).items():
        saved = flags.save_masks / f"{stems[photo]}.png" if flags.save_masks else None
        job = Job(photo, files, flags.out / _output_name(photo, stems[photo], flags.format), saved)
        made = _made(job, settings, journal, unfinished=flags.overwrite)
        own += made
        foreign += [file for file in job.outputs if file not in made]
        if made == job.outputs:
            skipped[photo] = "done already"
        else:
            jobs.append(job)
    require_writable(own + foreign, [*photos, *used], overwrite=True)
    require_writable(foreign, [], overwrite=flags.overwrite)
    return Plan(flags, settings, journal, jobs, skipped)


def _made(job: Job, settings: str, journal: Journal, *, unfinished: bool) -> list[Path]:
    """Those of its outputs that this very edit has written already."""
    with suppress(OSError):  # a photo that cannot be read fails in its turn
        if any(file.exists() for file in job.outputs):
            identity = job.identity(settings)
            return [file for file in job.outputs if journal.made(file, identity, unfinished=unfinished)]
    return []


def _output_name(photo: Path, stem: Path, file_format: str) -> str:
    if file_format != "same":
        return f"{stem}.{file_format}"
    if photo.suffix.lower() not in ENCODERS:
        return f"{stem}.png"
    return str(stem) if stem.name == photo.name else f"{stem}{photo.suffix}"
