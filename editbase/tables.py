"""Tables in Markdown and CSV, in which users' names stay text."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from editbase.files import atomic_path


def table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Markdown. Cells stay as they were formatted."""
    return tabulate([map(_escaped, row) for row in rows], [*map(_escaped, headers)], "github", disable_numparse=True)


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_inert, line) for line in [columns, *(map(row.get, columns) for row in rows)])


def _escaped(cell: Any) -> str:
    return re.sub(r"[\\|<>\[\]`*]", r"\\\g<0>", re.sub(r"[\x00-\x1f]", " ", str(cell)))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
