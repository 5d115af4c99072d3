"""Photos labelled by the folder that they lie in: `<class>/`, `<split>/<class>/`, or CycleGAN's `trainA/`."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from data_prep.images import is_image
from data_prep.readers.mask_files import with_masks
from data_prep.records import NO_CLASS, SPLITS, Dataset, Record

_DOMAIN = re.compile(r"(train|val|test)([AB])(_seg)?")


def read_folders(root: Path) -> Dataset:
    """A photo that was copied into several classes' folders shows them all. One in `none/` shows no class."""
    namesakes: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for folder, split, name in _class_folders(root):
        labels = frozenset() if name.casefold() == NO_CLASS else frozenset([name])
        paths = (path for path in sorted(folder.rglob("*")) if not any(map(_is_hidden, path.relative_to(folder).parts)))
        records = [Record(path, split, labels) for path in paths if is_image(path)]
        if _DOMAIN.fullmatch(folder.name) and (masks := folder.with_name(f"{folder.name}_seg")).is_dir():
            records = with_masks(records, masks, name)
        for record in records:
            _add(record, namesakes[split, record.path.name])
    return Dataset.of(root, "folders", [record for records in namesakes.values() for record in records])


def _class_folders(root: Path) -> Iterator[tuple[Path, str, str]]:
    """Each folder with its split and its class. CycleGAN's two classes are named by a root such as `horse2zebra`."""
    pair = root.resolve().name.split("2")
    domains = dict(zip("AB", pair if len(pair) == 2 and all(pair) else "AB", strict=True))
    for folder in _subfolders(root):
        if domain := _DOMAIN.fullmatch(folder.name):
            if not domain[3]:
                yield folder, domain[1], domains[domain[2]]
        elif folder.name.casefold() in SPLITS and (inner := _subfolders(folder)):  # else `train` is a class
            yield from ((child, SPLITS[folder.name.casefold()], child.name) for child in inner)
        else:
            yield folder, "train", folder.name


def _add(record: Record, namesakes: list[Record]) -> None:
    for place, other in enumerate(namesakes):
        if filecmp.cmp(record.path, other.path, shallow=False):
            namesakes[place] = replace(
                other, labels=other.labels | record.labels, instances=other.instances + record.instances
            )
            return
    namesakes.append(record)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.is_dir() and not _is_hidden(child.name))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")
