"""Tensorpack dataflows over a `Sampler`."""

import itertools
import os
from collections.abc import Iterator
from unittest import mock

from data_prep.parallel import mapped
from data_prep.sampling import Draw, Sample, Sampler

with mock.patch.dict(os.environ):  # importing tensorpack overwrites TensorFlow's environment variables
    from tensorpack.dataflow import BatchData, DataFlow


class SeededSamples(DataFlow):
    """The endless stream of samples from position `start` on, in order, whatever the number of workers.

    Tensorpack's own parallel maps give samples as they finish, so the workers here are waited for in turn.
    """

    def __init__(self, sampler: Sampler, seed: int, start: int, workers: int, ahead: int) -> None:
        self._sampler, self._seed, self._start, self._workers, self._ahead = sampler, seed, start, workers, ahead

    def __iter__(self) -> Iterator[Sample]:
        draws = (Draw(self._seed, position) for position in itertools.count(self._start))
        return mapped(self._sampler, draws, self._workers, self._ahead)


def batches(sampler: Sampler, *, seed: int, batch_size: int, step: int = 0, workers: int = 1) -> Iterator[Sample]:
    """The batches of `step` and of every step after it, made two batches ahead of use."""
    flow = BatchData(SeededSamples(sampler, seed, step * batch_size, workers, ahead=2 * batch_size), batch_size)
    flow.reset_state()
    return iter(flow)
