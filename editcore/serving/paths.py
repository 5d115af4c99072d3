"""The files of a batch: finding photos and their masks, and naming the outputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from data_prep.images import SUFFIXES, is_image
from editbase.errors import UserError
from editcore.serving.journal import Journal

_LAMA_MASK = re.compile(r"(.+)[_.-]mask[_-]?\d*", re.IGNORECASE)
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


def find_photos(
    paths: Sequence[Path], out: Path, written: Sequence[Path], masks: Sequence[Path]
) -> tuple[dict[Path, Path], dict[Path, str]]:
    """Each photo with its subfolder in the output, and each path that is skipped with the reason.

    The folders that are `written` to, and those of `masks`, are not entered. Of several paths, a folder keeps its name.
    """
    photos: dict[Path, Path] = {}
    skipped: dict[Path, str] = {}
    outputs, seen = Journal(out).outputs(), set()
    output_folders, mask_folders = ({path.resolve() for path in some} for some in (written, masks))

    def visit(path: Path, place: Path, *, given: bool) -> None:
        if (real := path.resolve() if path.is_dir() else path.parent.resolve() / path.name) in seen:
            return
        seen.add(real)
        if real in outputs or (real in output_folders and (len(paths) > 1 or not given)):
            skipped[path] = "output"
        elif not path.is_dir():
            if given or is_image(path):
                photos[path] = place
            else:
                skipped[path] = "not a photo in a known format"
        elif given or real not in mask_folders:
            outputs.update(() if given else Journal(path).outputs())
            inside = place if given and len(paths) == 1 else place / (real.name if given else path.name)
            for entry in sorted(path.iterdir(), key=lambda entry: (entry.is_dir(), entry)):
                if not entry.name.startswith(".") and entry.name.lower() not in _LITTER:
                    visit(entry, inside, given=False)

    for path in (*paths, *masks):
        if not path.exists():
            raise UserError(f"{path} does not exist.")
    for path in paths:
        visit(path, Path(), given=True)
    if not photos:
        raise UserError(f"{', '.join(map(str, paths))} holds no photos ({', '.join(SUFFIXES)}) that are not output.")
    return photos, skipped


def output_stems(photos: dict[Path, Path]) -> dict[Path, Path]:
    """Each photo's subfolder and `output_names` there."""
    groups = defaultdict(list)
    for photo, place in photos.items():
        groups[place].append(photo)
    stems = {
        photo: place / name
        for place, group in groups.items()
        for photo, name in zip(group, output_names(group), strict=True)
    }
    return {photo: stems[photo] for photo in photos}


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


def find_masks(stems: dict[Path, Path], masks: Sequence[Path]) -> dict[Path, list[Path]]:
    """For each photo of `output_stems`: those of `masks` that are files, and its own in those that are folders."""
    counts = Counter(photo.stem for photo in stems)
    indexes: dict[Path, dict[str, list[Path]]] = {}

    def in_folder(folder: Path, photo: Path, name: str) -> list[Path]:
        if folder not in indexes:
            indexes[folder] = _index(filter(is_image, folder.iterdir()) if folder.is_dir() else ())
        files = indexes[folder].get(name) or indexes[folder].get(photo.stem, [])
        lama = [file for file in files if file.stem not in (name, photo.stem)]
        plain = [file for file in files if file not in lama and not file.samefile(photo)]
        if folder.resolve() == photo.parent.resolve():  # among photos, only a PNG passes for a namesake's mask
            return lama or [file for file in plain if file.suffix.lower() == ".png"]
        return plain[:1] + lama

    def folders(root: Path, photo: Path, place: Path) -> Iterator[Path]:
        if photo.parent.resolve().is_relative_to(root.resolve()):
            yield photo.parent
        yield root / place
        if counts[photo.stem] == 1:
            yield from (root.joinpath(*place.parts[1:]), root)

    def of(photo: Path, stem: Path, root: Path) -> list[Path]:
        if not root.is_dir():
            return [root]
        return next(filter(None, (in_folder(one, photo, stem.name) for one in folders(root, photo, stem.parent))), [])

    return {photo: [file for root in masks for file in of(photo, stem, root)] for photo, stem in stems.items()}


def _index(files: Iterable[Path]) -> dict[str, list[Path]]:
    """By the stem of the photo that each could be a mask of, with PNG files first."""
    index = defaultdict(list)
    for file in sorted(files, key=lambda file: (file.suffix.lower() != ".png", file)):
        index[file.stem].append(file)
        if lama := _LAMA_MASK.fullmatch(file.stem):
            index[lama[1]].append(file)
    return index
