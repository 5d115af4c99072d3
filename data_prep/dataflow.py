"""Tensorpack dataflows over a `Sampler`."""

import itertools
import os
import queue
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from unittest import mock

from data_prep.sampling import Draw, Sample, Sampler

# Importing tensorpack overwrites TensorFlow's environment variables, and warns of its docstrings.
with mock.patch.dict(os.environ), warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    from tensorpack.dataflow import BatchData, DataFlow, MapData, MultiThreadRunner


def batches(
    sampler: Sampler, *, seed: int, batch_size: int, step: int = 0, workers: int = 1, share: tuple[int, int] = (0, 1)
) -> Iterator[Sample]:
    """The batches of `step` and of every step after it. They do not depend on the number of `workers`.

    With a `share` of (n, count), only the nth of that many equal parts of each batch is made.
    """
    size = batch_size // share[1]

    def flow(worker: int) -> DataFlow:
        starts = itertools.count((step + worker) * batch_size + share[0] * size, workers * batch_size)
        draws = _Source(Draw(seed, start + place) for start in starts for place in range(size))
        return _Source(_ending_in_error(BatchData(MapData(draws, sampler), size)))

    # Tensorpack keeps the order within one thread alone, so each worker has a runner, and they take turns.
    runners = [MultiThreadRunner(partial(flow, worker), num_prefetch=1, num_thread=1) for worker in range(workers)]
    for runner in runners:
        runner.reset_state()
    try:
        for batch in map(next, itertools.cycle(map(iter, runners))):
            if isinstance(batch, Exception):
                raise batch
            yield batch
    finally:
        for runner in runners:  # a thread that waits on a full queue would take seconds to notice
            runner.threads[0].stop()
            with suppress(queue.Empty):
                runner.queue.get_nowait()


class _Source(DataFlow):
    """Endless, and read once."""

    def __init__(self, datapoints: Iterator[Any]) -> None:
        self._datapoints = datapoints

    def __iter__(self) -> Iterator[Any]:
        return self._datapoints


def _ending_in_error(flow: DataFlow) -> Iterator[Sample | Exception]:
    """An error as data. Raised in a runner's thread, it would leave the loop waiting forever."""
    try:
        yield from flow
    except Exception as error:
        yield from itertools.repeat(error)
