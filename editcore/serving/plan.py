"""What a batch of edits will do. Nothing is written until all of it is known to be possible."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.encoders import ENCODERS
from editbase.cache import library_versions
from editbase.files import require_writable
from editcore.serving.journal import Journal, fingerprint
from editcore.serving.paths import find_masks, find_photos, output_stems

_PLACES = ("photos", "out", "overwrite", "save_masks", "mask", "run", "checkpoint", "inpainter", "mask_run")
"""Options that only say where files are. Every other is part of an edit's identity."""


@dataclass(frozen=True)
class BatchOptions:
    """Which files are read and written, and how. The names are those of the commands' flags."""

    photos: Sequence[Path]
    out: Path
    mask: Sequence[Path] | None = None
    invert_mask: bool = False
    allow_whole_mask: bool = False
    format: str = "png"
    keep_metadata: bool = False
    save_masks: Path | None = None
    preview: bool = False
    overwrite: bool = False
    editor: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else decides the edit, as JSON data. A `Path` counts by its content."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> BatchOptions:
        """The values that name no option here are the editor's."""
        own = {option.name: values[option.name] for option in fields(cls) if option.name in values}
        return cls(**own, editor={name: value for name, value in values.items() if name not in own})

    def identity(self) -> dict[str, Any]:
        values = vars(self) | dict(self.editor)
        return {name: value for name, value in values.items() if name not in (*_PLACES, "editor")}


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
    options: BatchOptions
    settings: str
    """A digest of the options and the model."""
    journal: Journal
    jobs: list[Job]
    skipped: dict[Path, str]
    """With the reasons."""


def plan_batch(options: BatchOptions, model: Sequence[Path] = ()) -> Plan:
    """`model` names the editor's config and weights. This raises unless every output can be written."""
    settings = fingerprint([options.identity(), model, library_versions().get("sceneedit")])
    journal, masks = Journal(options.out), options.mask or []
    photos, skipped = find_photos(options.photos, options.out, [options.out, options.save_masks or options.out], masks)
    used = {file.resolve() for files in find_masks(output_stems(photos), masks).values() for file in files}
    # A mask is not edited, unless it is all there is: a cut-out may be its own mask.
    stems = output_stems({photo: place for photo, place in photos.items() if photo.resolve() not in used} or photos)

    jobs, foreign, own = [], [], []
    for photo, files in find_masks(stems, masks).items():
        saved = options.save_masks / f"{stems[photo]}.png" if options.save_masks else None
        job = Job(photo, files, options.out / output_name(photo, stems[photo], options.format), saved)
        made = _made(job, settings, journal, unfinished=options.overwrite)
        own += made
        foreign += [file for file in job.outputs if file not in made]
        if made == job.outputs:
            skipped[photo] = "done already"
        else:
            jobs.append(job)
    require_writable(own + foreign, [*photos, *used], overwrite=True)
    require_writable(foreign, [], overwrite=options.overwrite)
    return Plan(options, settings, journal, jobs, skipped)


def _made(job: Job, settings: str, journal: Journal, *, unfinished: bool) -> list[Path]:
    """Those of its outputs that this very edit has written already."""
    with suppress(OSError):  # a photo that cannot be read fails in its turn
        if any(file.exists() for file in job.outputs):
            identity = job.identity(settings)
            return [file for file in job.outputs if journal.made(file, identity, unfinished=unfinished)]
    return []


def output_name(photo: Path, stem: Path, file_format: str) -> str:
    if file_format != "same":
        return f"{stem}.{file_format}"
    if photo.suffix.lower() not in ENCODERS:
        return f"{stem}.png"
    return str(stem) if stem.name == photo.name else f"{stem}{photo.suffix}"
