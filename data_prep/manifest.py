"""What a set of photos and their annotations hold, wherever they lie, so that a change can be told from a move."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

from data_prep.records import Record
from editbase.cache import file_digest
from editbase.parallel import ordered_map

Manifest = list[list[str]]
"""For each photo: its file's name, a digest of the file, and one of its annotations."""
_DIGITS = 16


def manifest_of(records: Sequence[Record]) -> Manifest:
    @cache
    def content(file: Path) -> str:
        return file_digest(file)[:_DIGITS] if file.is_file() else "missing"

    def entry(record: Record) -> list[str]:
        annotations = [sorted(record.labels), *map(asdict, record.instances)]
        text = json.dumps(annotations, default=lambda value: content(value) if isinstance(value, Path) else repr(value))
        return [record.path.name, content(record.path), hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]]

    return sorted(ordered_map(entry, records, workers=4, ahead=64))


def manifest_digest(records: Sequence[Record]) -> str:
    return hashlib.sha256(json.dumps(manifest_of(records)).encode()).hexdigest()[:_DIGITS]


def describe_changes(before: Manifest, after: Manifest) -> str:
    """Such as "2 replaced (a.jpg, ...), 1 added (c.jpg)". Empty if there is no change."""
    old, new = (Counter(map(tuple, manifest)) for manifest in (before, after))
    gone, come = sorted(old - new), sorted(new - old)
    files, names = {entry[:2] for entry in gone}, {entry[0] for entry in gone}
    changes: dict[str, list[str]] = {"replaced": [], "relabelled": [], "added": []}
    for name, content, _ in come:
        changes["relabelled" if (name, content) in files else "replaced" if name in names else "added"].append(name)
    changes["removed"] = sorted(names.difference(entry[0] for entry in come))
    return ", ".join(
        f"{len(photos)} {how} ({photos[0]}{', ...' * (len(photos) > 1)})" for how, photos in changes.items() if photos
    )
