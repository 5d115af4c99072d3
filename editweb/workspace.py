"""The photos that the editor knows, of which only a few pictures are in memory."""

import hashlib
import os
import secrets
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

from data_prep.images import SUFFIXES, is_image, verify_photo
from editbase.errors import UserError
from editbase.files import folder_name
from editcore.serving.paths import find_photos, output_stems
from editweb.choices import Choice, Model, Picture, StaleError
from editweb.document import Document
from editweb.editors import Editors
from editweb.job import Job

MAX_UPLOADS = 4_000_000_000  # bytes, in all
_MAX_PICTURES, _MAX_PIXELS = 4, 75_000_000


class Saving(Model):
    format: Literal["png", "jpg", "webp", "same"] = "png"
    keep_metadata: bool = False


class Workspace:
    """`scratch` is a private folder for uploads and histories."""

    def __init__(self, folder: Path | None, out: Path, scratch: Path, editors: Editors) -> None:
        if folder and not folder.is_dir():
            raise UserError(f"{folder} is not a folder: give one, or none to drop photos into the browser.")
        self.folder, self.out, self.editors = folder and folder.resolve(), out.resolve(), editors
        self.scratch, self.job = scratch.resolve(), Job()
        self.documents: dict[str, Document] = {}
        self._pictures: dict[tuple[Document, str], Picture] = {}
        self._files, self._uploaded = threading.RLock(), 0  # the lock is for reading photos and changing documents
        self.scan()

    def scan(self) -> None:
        """Add the folder's new photos. Links are not followed out of it."""
        if not self.folder:
            return
        with suppress(UserError), self._files:  # it may hold none yet
            photos = find_photos([self.folder], self.out, [self.out], [])[0]
            for photo, stem in output_stems(photos).items():
                if (source := photo.resolve()).is_relative_to(self.folder):
                    self._add(hashlib.sha256(os.fsencode(photo)).hexdigest()[:16], source, stem)

    def upload_path(self, name: str, size: int) -> Path:
        """Where to write a file for `add_upload`."""
        file = Path(folder_name(name))
        if not is_image(file):
            raise UserError(f"{name} is not a photo in a known format ({', '.join(SUFFIXES)}).")
        if self._uploaded + size > MAX_UPLOADS:
            raise UserError(f"Uploads are limited to {MAX_UPLOADS // 10**9} GB: give the command a folder.")
        self._uploaded += size
        (folder := self.scratch / secrets.token_hex(8)).mkdir()
        return folder / (file.stem.encode()[:200].decode(errors="ignore") + file.suffix)

    def add_upload(self, file: Path) -> Document:
        with self._files:
            try:
                verify_photo(file)
            except UserError as error:
                self._uploaded -= file.stat().st_size
                shutil.rmtree(file.parent)
                raise UserError(str(error).replace(str(file), file.name)) from error
            return self._add(file.parent.name, file, Path(file.stem))

    def picture(self, document: Document, version: str | None = None, *, remember: bool = True) -> Picture:
        """By default, the current one."""
        with self._files:
            if (version := version or document.version) not in [step.version for step in document.steps]:
                raise StaleError(f"{document.name} has been edited elsewhere meanwhile: look at it again.")
            if (picture := self._pictures.get((document, version))) is None:
                photo = document.read(version)
                picture = Picture(self.editors, photo.pixels, photo.profile)
            if remember:
                self._remember(document, version, picture)
            return picture

    def edit(
        self, document: Document, choice: Choice, to: str | None, version: str | None, *, remember: bool = True
    ) -> bool:
        """Remove what is chosen, or turn it into `to`. Gives whether anything changed."""
        with self.editors.lock:
            picture = self.picture(document, version := version or document.version, remember=remember)
            after, edit = picture.translate(choice, to) if to else picture.remove(choice)
            with self._files:
                if version != document.version:
                    raise StaleError(f"{document.name} has been edited elsewhere meanwhile: choose again.")
                if changed := bool(edit.changed.any()):
                    document.add(edit, edit.report["label"])
                if changed and remember:
                    self._remember(document, document.version, after)
                return changed

    def move(self, document: Document, by: int) -> None:
        with self._files:
            document.move(by)

    def save(self, document: Document, saving: Saving) -> None:
        with self._files:
            document.save(self.out, saving.format, keep_metadata=saving.keep_metadata)

    def _add(self, key: str, source: Path, stem: Path) -> Document:
        return self.documents.setdefault(key, Document(key, source, stem, self.scratch / key))

    def _remember(self, document: Document, version: str, picture: Picture) -> None:
        pictures = self._pictures
        pictures.pop((document, version), None)
        pictures[document, version] = picture
        while len(pictures) > _MAX_PICTURES or (
            len(pictures) > 1 and sum(one.pixels.size for one in pictures.values()) > 3 * _MAX_PIXELS
        ):
            del pictures[next(iter(pictures))]
