import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_prep.dataflow import batches
from data_prep.sampling import Draw


def uneven(draw):
    """Samples take different times, so workers finish out of order."""
    time.sleep(draw.rng.uniform(0, 0.002))
    return {"index": np.array(draw.index(10)), "noise": draw.rng.random(2)}


def take(count, **options):
    stream = batches(uneven, **({"seed": 0, "batch_size": 4} | options))
    return np.array([np.column_stack([batch["index"], batch["noise"]]) for batch in itertools.islice(stream, count)])


@pytest.mark.parametrize("workers", [2, 7])
def test_samples_do_not_depend_on_the_workers(workers):
    np.testing.assert_array_equal(take(8, workers=workers), take(8, workers=1))


def test_a_stream_can_start_at_any_step():
    np.testing.assert_array_equal(take(3, step=5), take(8)[5:])


def test_the_batch_size_only_groups_the_samples():
    np.testing.assert_array_equal(take(2, batch_size=6).reshape(12, 3), take(3).reshape(12, 3))


def test_the_seed_changes_the_samples():
    assert not np.isin(take(2, seed=1)[..., 1:], take(2)[..., 1:]).any()


@given(st.integers(1, 40), st.integers(0, 1000), st.integers(0, 3))
def test_each_epoch_shows_everything_once(count, seed, epoch):
    assert sorted(Draw(seed, epoch * count + place).index(count) for place in range(count)) == list(range(count))


def test_two_streams_are_not_paired_up():
    pairs = {(Draw(0, position).index(10, 0), Draw(0, position).index(10, 1)) for position in range(100)}
    assert len(pairs) > 50


def test_a_workers_error_reaches_the_loop():
    with pytest.raises(ZeroDivisionError):
        next(batches(lambda draw: 1 / 0, seed=0, batch_size=2, workers=2))


def test_importing_tensorpack_leaves_the_environment_alone():
    code = "import os, data_prep.dataflow; print(os.environ['TF_GPU_THREAD_MODE'], 'TF_SYNC_ON_FINISH' in os.environ)"
    environment = os.environ | {"TF_GPU_THREAD_MODE": "global"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.split()[-2:] == ["global", "False"]
