"""The files under a dataset's folder, and what their names say: which are masks, which belong together, which split."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from data_prep.images import SUFFIXES, opened
from data_prep.records import SPLITS
from editbase.errors import UserError

Key = tuple[tuple[str, ...], str]
"""What a photo and its annotation file share: their folders' `plain` names, and their stem."""

_PHOTO_WORDS = r"(?:jpeg|png)?images?|imgs?|photos?"
_MASK_WORDS = r"mask|[a-z]*masks|labels?|annotations?|anns?|segs?|gt|ground[ _-]?truths?|trimaps?"
_FORM_WORDS = r"segmentations?(?:class|object)?(?:png|aug)?|binary|semantic|instances?|png|xmls?|jsons?"
_ROLE = re.compile(rf"(?<![^\W_])(?:{_PHOTO_WORDS}|{_MASK_WORDS}|{_FORM_WORDS})(?![^\W_])", re.IGNORECASE)
_MASK_FOLDER = re.compile(rf"(?<![a-z])(?:{_MASK_WORDS})(?![a-z])|segmentation", re.IGNORECASE)
_MASK_ENDING = re.compile(rf"[ _.-](?:{_MASK_WORDS}|segmentation)[ _-]?\d*$", re.IGNORECASE)
_FILLERS = {"set", "data", "dataset", "split", "autosplit", "obj"}


@dataclass(frozen=True)
class Tree:
    root: Path
    files: Sequence[Path]

    def ending(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    @cached_property
    def masks(self) -> list[Path]:
        """Images that are named as masks, or whose folder is, and that look it: `mask` may also be a class."""
        groups = defaultdict(list)
        for file in self.ending(*SUFFIXES):
            folders = self.folders(file)
            if depths := [depth for depth, name in enumerate(folders, 1) if _MASK_FOLDER.search(name)]:
                groups[folders[: depths[-1]]].append(file)
            elif _MASK_ENDING.search(file.stem):
                groups[*folders, ""].append(file)
        return [file for files in groups.values() if look_like_masks(files) for file in files]

    @cached_property
    def photos(self) -> list[Path]:
        masks = set(self.masks)
        return [file for file in self.ending(*SUFFIXES) if file not in masks]

    @cached_property
    def by_key(self) -> dict[Key, list[Path]]:
        photos = defaultdict(list)
        for photo in self.photos:
            photos[self.key(photo)].append(photo)
        return dict(photos)

    def folders(self, file: Path) -> tuple[str, ...]:
        """The names between the root and a file under it."""
        return file.parts[len(self.root.parts) : -1]

    def key(self, file: Path) -> Key:
        """`images/Val/a.jpg`, `valid/labels/a.txt` and `val_masks/a.png` have the same."""
        return tuple(split_named(f) or plain(f) for f in self.folders(file) if plain(f)), file.stem

    def photo_of(self, annotation: Path, stated: str) -> Path | None:
        """The photo of the file's own name, as the name that it states goes stale when both are renamed. Else that."""
        (folders, stem), name = self.key(annotation), Path(stated.replace("\\", "/"))
        photos = next(filter(None, (self.by_key.get((folders, s)) for s in (stem, name.name, name.stem))), [])
        return min(photos, key=lambda photo: (photo.parent != annotation.parent, photo.name != name.name), default=None)

    def split(self, file: Path) -> str:
        """By the innermost folder that is named for one."""
        return next(filter(None, map(split_named, reversed(self.folders(file)))), "train")


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file that is not hidden, by name. Links to folders are followed, unless they lead back up."""
    real = folder.resolve()
    if not any(ancestor.is_relative_to(real) for ancestor in above):
        with os.scandir(folder) as entries:
            children = sorted((entry.name, entry.is_dir()) for entry in entries if not is_hidden(entry.name))
        for name, is_folder in children:
            yield from walk(folder / name, above | {real}) if is_folder else [folder / name]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


@cache
def plain(folder: str) -> str:
    """A folder's name, less the words that only say what kind of file it holds."""
    return _ROLE.sub("", folder).strip(" _-")


def photo_stem(mask: Path) -> str:
    """`a` for `a_mask.png`."""
    return _MASK_ENDING.sub("", mask.stem)


def split_named(name: str) -> str | None:
    """The split that a name such as `Validation`, `train2017` or `test_set` stands for."""
    return SPLITS.get(" ".join(word for word in _words(plain(name)) if word not in _FILLERS))


def splits_in(name: str) -> list[str]:
    """Those that any words of a name stand for."""
    return [SPLITS[word] for word in _words(name) if word in SPLITS]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())


def look_like_masks(files: Sequence[Path]) -> bool:
    """Whether most of a few of them have only some flat colours, or are nearly all black and white."""
    votes = []
    for file in files[:: max(len(files) // 3, 1)]:
        try:
            with opened(file) as image:
                pixels = np.asarray(image.resize((64, 64), Image.Resampling.NEAREST).convert("RGB")).reshape(-1, 3)
        except UserError:
            continue  # the checks name it
        extreme = (pixels.max(axis=1) < 24) | (pixels.min(axis=1) > 231)
        votes.append(float(extreme.mean()) > 0.9 or len(np.unique(pixels, axis=0)) <= 40)
    return 2 * sum(votes) > len(votes)


def originals(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each file, the first that has its name and its bytes. Only namesakes are read."""
    namesakes = defaultdict(list)
    for path in dict.fromkeys(paths):
        namesakes[path.name].append(path)
    found = {}
    for group in namesakes.values():
        firsts: dict[bytes, Path] = {}
        for path in group:
            content = path.read_bytes() if len(group) > 1 and path.is_file() else b""
            found[path] = firsts.setdefault(hashlib.sha256(content).digest(), path) if content else path
    return found


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text: save it as UTF-8.") from error


def read_lines(file: Path) -> list[str]:
    """Those that are not blank."""
    return [line.strip() for line in read_text(file).splitlines() if line.strip()]


def class_list(tree: Tree) -> list[str]:
    """The names in `classes.txt` or its like, in the order of their numbers; none without such a file."""
    pattern = re.compile(r"(classes|class_names|labels)\.txt|.*\.(names|labels)", re.IGNORECASE)
    lists = {tuple(read_text(file).rstrip().splitlines()): file for file in tree.files if pattern.fullmatch(file.name)}
    if len(lists) > 1:
        raise UserError(f"{' and '.join(map(str, list(lists.values())[:2]))} list different classes: keep only one.")
    for names, file in lists.items():
        if not all(map(str.strip, names)):
            raise UserError(f"{file} has an empty line among its classes: name that class, or delete the line.")
    return [name.strip() for names in lists for name in names]
