"""A row of the table, and the means of taking its figures."""

import importlib
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from data_prep.images import read_photo
from editbase.environment import load_tensorflow


class NotHere(Exception):
    """Says what this machine lacks for a row."""


@dataclass(frozen=True)
class Row:
    """It is met when `ratio` reaches `target`."""

    name: str
    ratio: float
    target: float
    figure: float
    against: float
    """The baseline's figure, or the figure to reach."""
    unit: str
    note: str = ""

    @classmethod
    def cost(cls, name: str, figure: float, against: float, unit: str, target: float = 1, note: str = "") -> Row:
        """Of a figure that is better when lower."""
        return cls(name, against / figure, target, figure, against, unit, note)

    @classmethod
    def rate(cls, name: str, figure: float, against: float, unit: str, note: str = "") -> Row:
        return cls(name, figure / against, 1, figure, against, unit, note)


def isolated(function: str, *arguments: Any) -> Any:
    """Call `"ours.module.function"` or a peer's in a new process, so that no threads or memory are left over."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, function, arguments).result()


def _call(function: str, arguments: tuple[Any, ...]) -> Any:
    module, _, name = function.rpartition(".")
    if module.startswith("ours."):
        load_tensorflow()
    return getattr(importlib.import_module(f"benchmarks.{module}"), name)(*arguments)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def warm_seconds(work: Callable[[], object], times: int = 3) -> float:
    """The median, after one call that does not count."""
    work()
    return statistics.median(seconds(work) for _ in range(times))


def timed_map[Input, Output](
    work: Callable[[Input], Output], inputs: Sequence[Input], warm_up: int = 1
) -> tuple[float, list[Output]]:
    """The mean seconds of a call, and the results, after a round on the first `warm_up` inputs."""
    list(map(work, inputs[:warm_up]))
    results: list[Output] = []
    return seconds(lambda: results.extend(map(work, inputs))) / len(inputs), results


def seconds_each(work: Callable[[np.ndarray], object], photos: Sequence[Path], warm_up: int = 1) -> float:
    """Without the photos' reading."""
    return timed_map(work, [read_photo(photo).pixels for photo in photos], warm_up)[0]


@contextmanager
def empty_cache(folder: Path) -> Iterator[None]:
    """For the processes that start in the block."""
    with mock.patch.dict(os.environ, SCENEEDIT_CACHE=str(folder)):
        yield


def gigabytes(field: str) -> float:
    """Of this process, from Linux: `VmRSS` is the memory in use, and `VmHWM` its peak."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e9
