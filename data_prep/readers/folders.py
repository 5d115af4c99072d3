"""Photos labelled by the folder that they lie in: `<class>/`, `<split>/<class>/`, or CycleGAN's `trainA/`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from data_prep.images import photo_size
from data_prep.readers.mask_files import with_masks
from data_prep.readers.tree import Tree, is_hidden, look_like_masks, originals, plain, split_named, splits_in
from data_prep.records import NO_CLASS, SPLITS, Dataset, Record
from editbase.errors import UserError

_DOMAIN = re.compile(rf"({'|'.join(SPLITS)})_?([AB])(_seg)?", re.IGNORECASE)
_NOT_A_CLASS = re.compile(r"(jpeg|png)?images?|imgs?", re.IGNORECASE)

Place = tuple[Path, str, str]
"""A class's folder, its split and its class."""


def is_cyclegan(tree: Tree) -> bool:
    return any(_DOMAIN.fullmatch(child.name) for child in tree.root.iterdir())


def read_folders(tree: Tree) -> Dataset:
    """A photo that was copied into several classes' folders shows them all. One in `none/` shows no class."""
    places = _domains(tree) if is_cyclegan(tree) else _classes(tree)
    spellings: dict[str, str] = {}
    records: list[Record] = []
    for (folder, split, name), photos in places.items():
        labels = (
            frozenset() if name.casefold() == NO_CLASS else frozenset([spellings.setdefault(name.casefold(), name)])
        )
        found = [Record(photo, split, labels) for photo in photos]
        masks = folder.with_name(f"{folder.name}_seg")
        records += with_masks(found, masks, name) if _DOMAIN.fullmatch(folder.name) and masks.is_dir() else found
    if not spellings:
        raise _unknown(tree.root)
    filled = {parent for home in {photo.parent for photo in tree.photos} for parent in (home, *home.parents)}
    siblings = (child for parent in {folder.parent for folder, _, _ in places} for child in parent.iterdir())
    empty = (c for c in siblings if c.is_dir() and c not in filled and not is_hidden(c.name) and c.name[-4:] != "_seg")
    return Dataset.of(tree.root, "folders", _merged(records)).noting("Folders that hold no photos", sorted(empty))


def _domains(tree: Tree) -> dict[Place, list[Path]]:
    """CycleGAN's two classes are named by a root such as `horse2zebra`."""
    pair = tree.root.resolve().name.split("2")
    names = dict(zip("AB", pair if len(pair) == 2 and all(pair) else "AB", strict=True))
    places = defaultdict(list)
    for photo in tree.photos:
        if (folders := tree.folders(photo)) and (domain := _DOMAIN.fullmatch(folders[0])) and not domain[3]:
            places[tree.root / folders[0], SPLITS[domain[1].lower()], names[domain[2].upper()]].append(photo)
    return places


def _classes(tree: Tree) -> dict[Place, list[Path]]:
    """The splits may stand above the classes or below them."""
    homes = set(map(tree.folders, tree.photos)) - {()}
    depth = int(_starts_with_splits(tree.root, homes))
    places = defaultdict(list)
    for photo in tree.photos:
        if len(folders := tree.folders(photo)) > depth:
            split = next(filter(None, map(split_named, folders[1 - depth : 2 - depth])), "train")
            places[tree.root.joinpath(*folders[: depth + 1]), split, folders[depth]].append(photo)
    names = {name for _, _, name in places}
    inner = {home[depth + 1 : depth + 2] for home in homes if len(home) > depth}
    if len(names) > 1 and all(map(splits_in, names)) and len({splits_in(name)[0] for name in names}) > 1:
        raise UserError(f"The folders of {tree.root} seem to be splits, not classes: name them train, val and test.")
    for folder, _, name in places:
        holds_classes = len(names) == 1 and () not in inner and sum(not split_named(f[0]) for f in inner) > 1
        if holds_classes or _NOT_A_CLASS.fullmatch(name) or (len(names) > 1 and not any(map(plain, names))):
            raise UserError(
                f"{folder} does not seem to be a class, and {tree.root} is in no other known layout: add the labels, "
                "or give the folder that holds a folder named for each class."
            )
    _require_no_masks(places)
    return places


def _starts_with_splits(root: Path, homes: set[tuple[str, ...]]) -> bool:
    """Whether the top folders are splits. Beside other classes, `train` is one too."""
    others = sorted({home[0] for home in homes if not split_named(home[0])})
    nested = {home[0] for home in homes if split_named(home[0]) and len(home) > 1}
    if others and (splits := sorted(name for name in nested if (name,) not in homes)):
        raise UserError(
            f"{root / splits[0]} may be a split or a class, as {others[0]} lies beside it: "
            f"move every class's folder into a split's, or move {others[0]} out of the data."
        )
    return not others


def _require_no_masks(places: Mapping[Place, Sequence[Path]]) -> None:
    """Whatever their folder is called, flat pictures with the names and sizes of another folder's photos are masks."""
    namesakes: dict[str, dict[str, Path]] = defaultdict(dict)
    for (_, _, name), photos in places.items():
        for photo in photos:
            if len(namesakes[photo.stem]) < 3:
                namesakes[photo.stem].setdefault(name, photo)
    for (folder, _, name), files in places.items():
        pairs = [(file, photo) for file in files for other, photo in namesakes[file.stem].items() if other != name]
        if 2 * len(pairs) > len(files) and look_like_masks(files):
            file, photo = pairs[0]
            if not look_like_masks([photo]) and photo_size(file) == photo_size(photo):
                raise UserError(f"{folder} holds masks, not a class: name it `masks`, and its photos' folder `images`.")


def _merged(records: Sequence[Record]) -> list[Record]:
    """Copies within a split become one. Namesakes stand together."""
    firsts = originals(record.path for record in records)
    namesakes: dict[tuple[str, str], dict[Path, Record]] = defaultdict(dict)
    for record in records:
        group, first = namesakes[record.split, record.path.name], firsts[record.path]
        if other := group.get(first):
            record = replace(other, labels=other.labels | record.labels, instances=other.instances + record.instances)
        group[first] = record
    return [record for group in namesakes.values() for record in group.values()]


def _unknown(root: Path) -> UserError:
    return UserError(
        f"{root} has no boxes, masks or labels in a known layout: give a folder of photos for each class, "
        "a CSV of labels, `images` beside `masks`, or an export as COCO, Pascal VOC, YOLO or labelme."
    )
