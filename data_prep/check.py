"""What is wrong with a dataset's files, and what it holds."""

import os
from collections import Counter
from collections.abc import Iterable

import cv2
import numpy as np
from tqdm import tqdm

from data_prep.geometry import resize_area, scaled_size
from data_prep.images import read_photo, verify_photo
from data_prep.records import NO_CLASS, Dataset, Record, in_hash_order
from editbase.errors import UserError
from editbase.parallel import ordered_map
from editbase.sheets import captioned, contact_sheet
from editbase.tables import table

_TILE, _ACROSS, _MAX_ROWS = 192, 6, 30
_MARK = (255, 220, 0)


def faults(records: Iterable[Record]) -> list[str]:
    """A line for each photo that is missing, cannot be decoded to its end, or does not fit its annotations."""
    unique, workers = list({record.path: record for record in records}.values()), os.cpu_count() or 1
    found = ordered_map(_fault, unique, workers, 4 * workers)
    return list(filter(None, tqdm(found, "Checking photos", len(unique), leave=False, delay=2, disable=None)))


def require_photos(records: Iterable[Record]) -> None:
    """Name every bad file, before any work is spent on the rest."""
    if found := faults(records):
        raise UserError(found[0] if len(found) == 1 else "\n".join([f"{len(found)} photos cannot be used:", *found]))


def counts_table(dataset: Dataset) -> str:
    splits = [split for split in ("train", "val", "test") if any(r.split == split for r in dataset.records)]
    photos = Counter((name, r.split) for r in dataset.records for name in r.labels or [NO_CLASS])
    objects = [instance for record in dataset.records for instance in record.instances]
    boxes, masks = Counter(i.name for i in objects), Counter(i.name for i in objects if i.segmentation)
    names = [*dataset.classes, *[NO_CLASS] * any(not record.labels for record in dataset.records)]
    rows = [[name, *(photos[name, split] for split in splits), boxes[name], masks[name]] for name in names]
    return table(["class", *(f"{split} photos" for split in splits), "boxes", "masks"], rows)


def preview(dataset: Dataset) -> np.ndarray | None:
    """A row for each of the commonest classes: some sound photos with their boxes and masks, as training sees them."""
    rows, order = [], in_hash_order(dataset.records)
    for name, _ in Counter(name for r in order for name in sorted(r.labels) or [NO_CLASS]).most_common(_MAX_ROWS):
        tiles: list[np.ndarray] = []
        for record in order:
            if len(tiles) < _ACROSS and name in (record.labels or [NO_CLASS]) and not _fault(record):
                tiles.append(_annotated(record, name))
        rows += [tiles] if tiles else []
    return contact_sheet(rows, _TILE) if rows else None


def _fault(record: Record) -> str:
    try:
        verify_photo(record.path)
    except UserError as error:
        return str(error)
    return record.fault


def _annotated(record: Record, name: str) -> np.ndarray:
    photo = read_photo(record.path).pixels
    size = scaled_size(photo, scale := _TILE / max(photo.shape[:2]))
    covered = resize_area(255 * (record.mask(name, *photo.shape[:2]) == 1).astype(np.uint8), *size)[..., None] / 510
    tile = np.round((1 - covered) * resize_area(photo, *size) + covered * _MARK).astype(np.uint8)
    for instance in record.objects(name):
        x0, y0, x1, y1 = (round(scale * edge) for edge in instance.box)
        cv2.rectangle(tile, (x0, y0), (x1 - 1, y1 - 1), _MARK)
    return captioned(tile, [name])
