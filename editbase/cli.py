"""What every command does around its work. Nothing here imports TensorFlow."""

import argparse
import io
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from editbase.errors import UserError


class Parser(argparse.ArgumentParser):
    """Reports a mistake in the flags in one line, like any other."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def count(text: str) -> int:
    """A flag's type: a whole number from 0."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0, not {text!r}")
    return int(text)


@contextmanager
def on_interrupt(stop: threading.Event | None = None) -> Iterator[None]:
    """Inside the block, Ctrl-C and SIGTERM both raise `KeyboardInterrupt`. With `stop`, the first only sets that."""

    def handle(*_: object) -> None:
        if stop is None or stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def run_command(work: Callable[[], int | None]) -> NoReturn:
    """Exit with `work`'s status. What the user can put right is one line, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it lacks "→" and most alphabets
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(work())
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt as interrupt:
        print(f"Interrupted. {interrupt}", file=sys.stderr)
        sys.exit(130)
