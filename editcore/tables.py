"""Tables for the terminal."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate


def table(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Markdown. Cells stay as they were formatted."""
    return tabulate(rows, headers, "github", disable_numparse=True)
