"""What `eval_tf.py --table` writes, for either editor. Nothing here imports TensorFlow."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.images import Photo, write_photo
from editbase.errors import UserError
from editbase.files import atomic_path, require_writable
from editbase.tables import table, write_csv

Result = dict[str, Any]
"""What a measure writes to `--json`."""
Report = tuple[dict[str, Any], str]
"""A result for `--json`, and the same for the terminal."""
OVER_SEEDS = " A row of several seeds has their mean ± their standard deviation."


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Any]]
    records: Sequence[Mapping[str, Any]]
    """The same figures for the CSV, unrounded and one to a cell."""

    def __str__(self) -> str:
        return f"{self.caption}\n\n{table(self.headers, self.rows)}\n"


@dataclass
class Comparison:
    tables: list[Table] = field(default_factory=list)
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def write(self, folder: Path, *, overwrite: bool) -> list[Path]:
        """Each table as `<name>.md` and `<name>.csv`, and each picture as `<name>.png`."""
        texts = [folder / f"{one.name}.{suffix}" for one in self.tables for suffix in ("md", "csv")]
        files = texts + [folder / f"{name}.png" for name in self.pictures]
        require_writable(files, [], overwrite=overwrite)
        for one in self.tables:
            with atomic_path(folder / f"{one.name}.md") as draft:
                draft.write_text(str(one), encoding="utf-8")
            write_csv(folder / f"{one.name}.csv", one.records)
        for name, picture in self.pictures.items():
            write_photo(folder / f"{name}.png", Photo(picture))
        return files


def read_result(file: Path) -> Result:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is not a JSON object: {error}.") from error


def write_result(file: Path, result: Result) -> None:
    with atomic_path(file) as draft:
        draft.write_text(json.dumps(result, indent=2) + "\n")


def cached_result(file: Path, asked: Result, measure: Callable[[], Result], *, again: bool = False) -> Result:
    """The result in `file` if it answers what is `asked`. Otherwise, or if told to, it is measured and kept there."""
    if not again and file.is_file() and (result := read_result(file)).get("asked") == asked:
        return result
    write_result(file, result := measure() | {"asked": asked})
    return result


def require_alike(results: Iterable[Result], keys: Sequence[str]) -> None:
    """Refuse to set figures side by side that were not measured alike."""
    results = list(results)
    for key in keys:
        if len(values := {str(result[key]) for result in results}) > 1:
            raise UserError(f"These results do not compare, as their {key} differs: {', '.join(sorted(values))}.")


def seed_folder(row: Path, seed: int) -> Path:
    return row / f"seed-{seed}"


def by_row[Value](runs: Mapping[Path, Value]) -> dict[Path, list[Value]]:
    """The runs in a folder's `seed_folder`s are one row of a table, and any other is a row of its own."""
    rows = defaultdict(list)
    for path, value in runs.items():
        rows[path.parent if re.fullmatch(r"seed-\d+", path.name) else path].append(value)
    return rows


def require_same_recipes(recipes: Mapping[Path, Result]) -> None:
    """Refuse to average runs that differ in more than their seeds."""
    for row, (first, *others) in by_row(recipes).items():
        if changed := [key for key in first if key != "seed" and any(one.get(key) != first[key] for one in others)]:
            raise UserError(f"The seeds in {row} make no one row, as their {changed[0]} differs.")


def mean_and_spread(values: Sequence[float], digits: int) -> str:
    """Of several, with their sample standard deviation."""
    return f"{np.mean(values):.{digits}f}" + (f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else "")


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    parts = [path.resolve().parts for path in paths]
    for length in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["/".join(path[-length:]) for path in parts])) == len(paths):
            return names
    raise UserError("A run is named twice.")
