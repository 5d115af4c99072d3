"""Tensorpack dataflows over a `Sampler`."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from unittest import mock

from data_prep.parallel import mapped
from data_prep.sampling import Draw, Sample, Sampler

# Importing tensorpack overwrites TensorFlow's environment variables, and from Python 3.12 on warns of its docstrings.
with mock.patch.dict(os.environ), warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    from tensorpack.dataflow import BatchData, DataFlow


class SeededSamples(DataFlow):
    """The samples at `positions` of the endless stream, in order, whatever the number of workers. It is read once.

    Tensorpack's own parallel maps give samples as they finish, so the workers here are waited for in turn.
    """

    def __init__(self, sampler: Sampler, seed: int, positions: Iterable[int], workers: int, ahead: int) -> None:
        self._sampler, self._seed, self._positions = sampler, seed, positions
        self._workers, self._ahead = workers, ahead

    def __iter__(self) -> Iterator[Sample]:
        draws = (Draw(self._seed, position) for position in self._positions)
        return mapped(self._sampler, draws, self._workers, self._ahead)


def batches(
    sampler: Sampler, *, seed: int, batch_size: int, step: int = 0, workers: int = 1, share: tuple[int, int] = (0, 1)
) -> Iterator[Sample]:
    """The batches of `step` and of every step after it, made two batches ahead of use.

    With a `share` of (n, count), only the nth of that many equal parts of each batch is made.
    """
    size = batch_size // share[1]
    starts = itertools.count(step * batch_size + share[0] * size, batch_size)
    positions = (start + place for start in starts for place in range(size))
    flow = BatchData(SeededSamples(sampler, seed, positions, workers, ahead=2 * size), size)
    flow.reset_state()
    return iter(flow)
