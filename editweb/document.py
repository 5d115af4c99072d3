"""One photo and its history of edits, which is kept on disk."""

import itertools
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.images import write_photo, write_unchanged
from data_prep.photo import Photo
from editbase.errors import UserError
from editcore.serving.batch import Edited, read_source
from editcore.serving.journal import Journal
from editcore.serving.plan import output_name

ORIGINAL = "original"


class Step(NamedTuple):
    version: str
    """Names the picture after it."""
    label: str


@dataclass(eq=False)
class Document:
    id: str
    source: Path
    stem: Path
    """Of its output, within the output folder."""
    scratch: Path
    steps: list[Step] = field(default_factory=lambda: [Step(ORIGINAL, "")])
    position: int = 0
    """Later steps have been undone."""
    saved: str | None = None
    """The version that `output` holds."""
    output: Path | None = None
    _stamp: tuple[int, int] | None = None
    _identity: str = field(default_factory=secrets.token_hex)

    @property
    def name(self) -> str:
        return readable((self.stem.parent / self.source.name).as_posix())

    @property
    def version(self) -> str:
        return self.steps[self.position].version

    @property
    def unsaved(self) -> bool:
        return self.version != (self.saved or ORIGINAL)

    def add(self, edit: Edited, label: str) -> None:
        """In place of what has been undone."""
        step, opaque = Step(secrets.token_hex(8), label), False if edit.opaque is None else edit.opaque[edit.changed]
        self.scratch.mkdir(exist_ok=True)
        np.savez(self._file(step), changed=np.packbits(edit.changed), colours=edit.pixels[edit.changed], opaque=opaque)
        for undone in self.steps[self.position + 1 :]:
            self._file(undone).unlink()
        self.steps[self.position + 1 :] = [step]
        self.position += 1

    def move(self, by: int) -> None:
        if not 0 <= self.position + by < len(self.steps):
            raise UserError(f"There is nothing to {'undo' if by < 0 else 'redo'}.")
        self.position += by

    def read(self, version: str) -> Photo:
        """With the edits up to that version in its pixels."""
        photo = self._read_source(keep_metadata=False)
        for changed, colours, _ in self._edits(version, photo):
            photo.pixels[changed] = colours
        return photo

    def save(self, out: Path, file_format: str, *, keep_metadata: bool) -> None:
        """It replaces no file but what it saved itself. Where another has its name, it takes a number."""
        photo, version, journal = self._read_source(keep_metadata=keep_metadata), self.version, Journal(out)
        pixels = photo.pixels.copy()
        for changed, colours, opaque in self._edits(version, photo):
            pixels[changed], shown = colours, np.zeros_like(changed)
            shown[changed] = opaque
            photo = photo.edited(pixels, changed, shown)
        first = out / output_name(self.source, self.stem, file_format)
        names = itertools.chain([first], (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2)))
        output = next(path for path in names if not os.path.lexists(path) or journal.made(path, self._identity))
        with journal.writing(output, self._identity) as draft:
            if version == ORIGINAL:
                write_unchanged(draft, photo, self.source)
            else:
                write_photo(draft, photo)
        journal.finish()
        self.saved, self.output = version, output

    def _read_source(self, *, keep_metadata: bool) -> Photo:
        if self.source.resolve() != self.source:
            raise UserError(f"{self.name} has become a link, and is not followed: put the photo itself there.")
        photo, status = read_source(self.source, keep_metadata=keep_metadata), self.source.stat()
        if len(self.steps) > 1 and self._stamp != (status.st_size, status.st_mtime_ns):
            raise UserError(f"{self.name} has changed since it was edited here: put it back, or restart the editor.")
        self._stamp = status.st_size, status.st_mtime_ns
        return photo

    def _edits(self, version: str, photo: Photo) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each step's boolean mask; and for its pixels, their colours and whether they show a new object."""
        height, width = photo.pixels.shape[:2]
        for step in self.steps[1 : [step.version for step in self.steps].index(version) + 1]:
            with np.load(self._file(step)) as stored:
                changed = np.unpackbits(stored["changed"], count=height * width).view(bool).reshape(height, width)
                yield changed, stored["colours"], stored["opaque"]

    def _file(self, step: Step) -> Path:
        return self.scratch / f"{step.version}.npz"


def readable(text: str | Path) -> str:
    """Without the bytes of a file name that are no text."""
    return os.fsencode(text).decode(errors="replace")
