from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow import Tensor

from editcore.nn.graph_cache import named_numpy_function
from editcore.nn.graphs import UNKNOWN, Closure, InferenceFunction
from editcore.nn.kernels import use_kernels

ROWS = np.float32([[1, 2], [3, 4]])


class Result(NamedTuple):
    total: Tensor
    both: tuple[Tensor, Tensor]


@named_numpy_function
def negated(rows):
    return -rows


class Model:
    def __init__(self, weight, offset=0.0, known=True):
        self.layer = keras.layers.Dense(1, use_bias=False, kernel_initializer=keras.initializers.Constant(weight))
        self.layer.build((None, 2))
        self.offset, self.traces = offset, 0
        closure = Closure(offset, [self.layer]) if known else UNKNOWN
        self.function = InferenceFunction(self.compute, [tf.TensorSpec([None, 2])], closure)

    def compute(self, rows) -> Result:
        self.traces += 1
        total = tf.foldl(lambda done, row: done + self.layer(row[None])[0, 0], rows, self.offset)
        return Result(total, (tf.cond(total > 0, lambda: rows, lambda: 0 * rows), *negated([rows], [tf.float32])))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEEDIT_CACHE", str(tmp_path))
    return tmp_path


def test_a_stored_graph_is_not_traced_again_and_reads_the_new_weights():
    first, second = Model(1.0), Model(2.0)
    assert first.function(ROWS).total == 10
    total, (same, negative) = second.function(ROWS)
    assert (total, first.traces, second.traces) == (20, 1, 0)
    np.testing.assert_array_equal([same, negative], [ROWS, -ROWS])


def test_other_settings_get_a_graph_of_their_own():
    assert [Model(1.0, offset).function(ROWS).total for offset in (0.0, 5.0)] == [10, 15]


def test_only_known_code_for_a_cpu_is_stored(cache):
    assert Model(1.0, known=False).function(ROWS).total == 10
    with use_kernels("portable"):
        assert Model(1.0).function(ROWS).total == 10
    assert not list(cache.rglob("*.pb"))


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_was_cut_short_is_written_again(cache, share):
    Model(1.0).function(ROWS)
    (file,) = cache.rglob("*.pb")
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert (model := Model(1.0)).function(ROWS).total == 10 and model.traces == 1


def test_a_cache_that_cannot_be_written_does_no_harm(cache):
    (cache / "graphs").touch()
    assert Model(1.0).function(ROWS).total == 10
