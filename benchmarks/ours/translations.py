"""Translating with no annotation, through what users call."""

from collections.abc import Sequence
from pathlib import Path

import instamask
from data_prep.images import Photo, read_photo, write_photo


def translate(photos: Sequence[Path], to: str, run: str | None, out: Path) -> list[Path]:
    translator, files = instamask.Translator.load(run, to=to), [out / f"{photo.stem}.png" for photo in photos]
    out.mkdir(parents=True, exist_ok=True)
    for photo, file in zip(photos, files, strict=True):
        write_photo(file, Photo(translator.translate(read_photo(photo).pixels, to).image))
    return files
