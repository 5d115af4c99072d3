"""Masks in files of their own: `masks/` beside `images/`, and InstaGAN's `trainA_seg/` beside `trainA/`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from data_prep.geometry import bounding_box
from data_prep.images import is_image, photo_size
from data_prep.masks import foreground, has_instance_ids, read_mask
from data_prep.readers.align import Size, align_record
from data_prep.readers.palette import read_numbers
from data_prep.readers.tree import Tree, class_list, photo_stem, split_named, walk
from data_prep.records import BACKGROUND, NO_CLASS, VOID, Dataset, Instance, Record
from editbase.errors import UserError

_UNNAMED = "object"
_NO_MASK = "Photos with no mask, which keep their label alone"
_NO_NAME = f"Photos whose masks are taken as one class, `{_UNNAMED}`, as no folder or classes.txt names any"
_FULL = 0.8  # the share of masks that reach all four edges, above which they must mark the background


@dataclass(frozen=True, slots=True)
class MaskFile:
    """The object of a `number` in the file, or with None, all that it marks. In a class map, `value` is its class's."""

    path: Path
    number: int | None
    value: int | None = None

    def draw(self, height: int, width: int) -> np.ndarray:
        objects = _objects(self.path) if self.value is None else _components(read_numbers(self.path) == self.value)
        return (objects > 0 if self.number is None else objects == self.number).astype(np.uint8)


def with_masks(records: Sequence[Record], folder: Path, name: str) -> list[Record]:
    """InstaGAN's: for `7.png`, a file for each object, `7_0.png`; or one for all, `7.png`."""
    stems, files = {record.path.stem for record in records}, defaultdict(list)
    for file in filter(is_image, walk(folder)):
        files[file.stem if file.stem in stems else file.stem.rpartition("_")[0]].append((file, name))
    return [_masked(record, files[record.path.stem]) for record in records]


def read_masked(tree: Tree) -> Dataset:
    """A mask's class is its folder's or its photo's. With no such folder, `classes.txt` names the mask's values."""
    homes = {tree.key(file)[0] for file in (*tree.photos, *tree.masks)}
    tops = {home[0] for home in homes if home}
    train_is_class = not all(map(split_named, tops)) and not any({"val", "test"}.intersection(home) for home in homes)
    names = class_list(tree)

    def class_of(file: Path) -> str:
        folders = (name for name in tree.key(file)[0] if train_is_class or not split_named(name))
        return "" if names and file.parent not in by_class else next(folders, "")

    by_class = {mask.parent for mask in tree.masks if set(names).intersection(tree.key(mask)[0])}
    files: dict[Path, list[tuple[Path, str]]] = defaultdict(list)
    orphans = []
    has_class_maps = any(mask.parent.name == "SegmentationClass" for mask in tree.masks)
    for mask in tree.masks:
        if has_class_maps and mask.parent.name == "SegmentationObject":
            continue  # the same objects again, but with no classes
        if photo := _photo(tree, mask):
            if any(name == class_of(mask) and other.parent != mask.parent for other, name in files[photo]):
                raise UserError(f"{photo} has masks in several folders, such as {mask.parent}: keep only one of them.")
            files[photo].append((mask, class_of(mask)))
        else:
            orphans.append(mask)
    if not files:
        raise UserError(
            f"{orphans[0].parent} holds masks that fit no photo: put `images` beside it, with the same names."
        )
    folders_are_classes = all(name for masks in files.values() for _, name in masks)
    records = []
    for photo in tree.photos:
        name = class_of(photo)
        if photo in files or name.casefold() == NO_CLASS or (name and folders_are_classes):
            labels = frozenset([name] if name and name.casefold() != NO_CLASS else [])
            records.append(_masked(Record(photo, tree.split(photo), labels), files.get(photo, []), names))
    masked = [record for record in records if record.instances and not record.fault and record.path.is_file()]
    if not names and sum(map(_is_full, masked)) > _FULL * len(masked):
        example, _ = files[masked[0].path][0]
        raise UserError(f"The masks in {example.parent} mark the background: make their objects white on black.")
    return Dataset.of(tree.root, "masks", records).noting("Masks that have no photo", orphans)


def _photo(tree: Tree, mask: Path) -> Path | None:
    """A mask may lie deeper than its photo, and its name may go on with `_mask`, `_0` or the photo's suffix."""
    folders, stem = tree.key(mask)
    stems = stem, photo_stem(mask), Path(stem).stem, stem.rpartition("_")[0]
    keys = ((folders[:depth], stem) for depth in range(len(folders), -1, -1) for stem in stems)
    return next((tree.by_key[key][0] for key in keys if key in tree.by_key), None)


def _is_full(record: Record) -> bool:
    try:
        return any(instance.box == (0, 0, *photo_size(record.path)[::-1]) for instance in record.instances)
    except UserError:
        return False  # the checks name it


def _masked(record: Record, files: Sequence[tuple[Path, str]], names: Sequence[str] = ()) -> Record:
    """`files` come with their classes, or with "" for a class map. Each object's box is the one around it."""
    instances, sizes = [], set()
    for file, name in files:
        numbered = file.stem != record.path.stem and file.stem.rpartition("_")[2].isdecimal()
        try:
            size, found = _classes(file, names) if names and not name else _instances(file, name or _UNNAMED, numbered)
        except UserError as error:
            return replace(record, labels=record.labels or frozenset([name or _UNNAMED]), fault=str(error))
        sizes.add(size)
        instances += [instance for instance in found if instance.name.casefold() != NO_CLASS]
    if len(sizes) > 1:
        return replace(record, fault=f"The masks of {record.path} differ in size.")
    notes = (_NO_MASK,) * bool(record.labels and not instances) + (_NO_NAME,) * (
        not names and any(not name for _, name in files)
    )
    labels = record.labels.union(instance.name for instance in instances)
    return align_record(
        replace(record, labels=labels, instances=tuple(instances), notes=notes), min(sizes, default=None)
    )


def _instances(file: Path, name: str, is_one: bool) -> tuple[Size, list[Instance]]:
    objects = _objects(file)
    size = objects.shape[0], objects.shape[1]
    if is_one:
        return size, [Instance(name, bounding_box(objects > 0), MaskFile(file, None))] if objects.any() else []
    return size, list(_boxed(objects, name, file))


def _classes(file: Path, names: Sequence[str]) -> tuple[Size, list[Instance]]:
    """The value 0 is the background, whether or not the list starts with that."""
    shown = [name for name in names if name != "__ignore__"]
    shown = shown[shown[0].casefold() in (*BACKGROUND, "background", "bg", "unlabeled", "unlabelled") :]
    if len(shown) == 1:
        return _instances(file, shown[0], is_one=False)
    values = read_numbers(file)
    found: list[Instance] = []
    for value in np.unique(values[(values > 0) & (values != VOID)]).tolist() or [VOID] * bool(values.any()):
        if value > len(shown):
            raise UserError(f"{file} has the value {value}, which is no listed class's: number them from 1 as listed.")
        found += _boxed(_components(values == value), shown[value - 1], file, value)
    return (values.shape[0], values.shape[1]), found


def _boxed(objects: np.ndarray, name: str, file: Path, value: int | None = None) -> Iterable[Instance]:
    for number, window in enumerate(ndimage.find_objects(objects), start=1):
        if window:
            rows, columns = window
            yield Instance(name, (columns.start, rows.start, columns.stop, rows.stop), MaskFile(file, number, value))


def _objects(file: Path) -> np.ndarray:
    """An instance map: a mask's own ids if it has several, and else its connected components."""
    levels = read_mask(file)
    return levels if has_instance_ids(levels) else _components(foreground(levels))


def _components(mask: np.ndarray) -> np.ndarray:
    return cv2.connectedComponents(mask.astype(np.uint8))[1]
