"""One edit for every photo, in the background."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from editbase.errors import UserError, one_line
from editweb.document import Document, readable


class Job:
    """A photo that the same job has finished, and that is unchanged since, is not done again."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._stop, self._starting, self._total = threading.Event(), threading.Lock(), 0
        self._results: list[dict[str, str]] = []
        self._finished: dict[tuple[str, Document, str], bool] = {}

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, key: str, documents: Sequence[Document], work: Callable[[Document], bool]) -> None:
        """`key` names the `work`, which gives whether it changed the photo."""
        with self._starting:
            if self.running:
                raise UserError("The folder is being edited already: wait for that, or stop it.")
            self._stop.clear()
            self._results, self._total = [], len(documents)
            self._thread = threading.Thread(target=self._run, args=(key, documents, work))
            self._thread.start()

    def stop(self, *, wait: bool = False) -> None:
        """After the photo that it is at."""
        self._stop.set()
        if wait and self._thread:
            self._thread.join()

    def report(self) -> dict[str, Any]:
        return {"running": self.running, "total": self._total, "results": list(self._results)}

    def _run(self, key: str, documents: Sequence[Document], work: Callable[[Document], bool]) -> None:
        for document in documents:
            if self._stop.is_set():
                return
            try:
                if (changed := self._finished.get((key, document, document.version))) is None:
                    changed = work(document)
                    self._finished[key, document, document.version] = changed
                outcome = {"outcome": "edited" if changed else "nothing found"}
            except Exception as error:  # the next photo may fare better
                outcome = {"outcome": "failed", "error": readable(one_line(error))}
            self._results.append({"photo": document.id} | outcome)
