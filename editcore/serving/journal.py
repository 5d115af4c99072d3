"""Which edit made which file in an output folder, so that an interrupted command can go on."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from editbase.cache import file_digest
from editbase.files import atomic_path

_NAME = ".sceneedit.jsonl"


def fingerprint(value: Any) -> str:
    """A digest of JSON data, in which a `Path` stands for the content of that file or folder, wherever it is."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_content).encode()).hexdigest()


def _content(path: Path) -> Any:
    return {entry.name: entry for entry in path.iterdir()} if path.is_dir() else file_digest(path)


class Journal:
    """A line for each file written: its path, its edit's identity and its content. A command that ends adds `[]`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder.resolve(), threading.Lock()
        self._entries: set[tuple[str, ...]] = set()
        self._unfinished: set[tuple[str, ...]] = set()
        for line in (folder / _NAME).read_bytes().splitlines() if (folder / _NAME).is_file() else ():
            with suppress(ValueError):  # a line that was cut short
                if entry := tuple(json.loads(line)):
                    self._entries.add(entry)
                    self._unfinished.add(entry)
                else:
                    self._unfinished.clear()

    def outputs(self) -> set[Path]:
        """Resolved."""
        return {(self._folder / name).resolve() for name, *_ in self._entries}

    def made(self, path: Path, identity: str, *, unfinished: bool = False) -> bool:
        """Whether the file is still just what that edit wrote; with `unfinished`, in a command that did not end."""
        return path.is_file() and self._entry(path, identity, path) in (
            self._unfinished if unfinished else self._entries
        )

    @contextmanager
    def writing(self, path: Path, identity: str) -> Iterator[Path]:
        """`atomic_path`. The line comes before the file, so that no kill leaves a file without one."""
        with atomic_path(path) as draft:
            yield draft
            self._append(self._entry(path, identity, draft))

    def finish(self) -> None:
        if (self._folder / _NAME).is_file():
            self._append(())

    def _entry(self, path: Path, identity: str, content: Path) -> tuple[str, ...]:
        return os.path.relpath(path.resolve(), self._folder), identity, fingerprint(content)

    def _append(self, entry: tuple[str, ...]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock, (self._folder / _NAME).open("a") as file:
            file.write(f"\n{json.dumps(entry)}")
