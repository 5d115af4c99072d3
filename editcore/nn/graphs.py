"""The graphs that edit photos: traced once for photos of every size, and fed without copies of them."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tensorflow.python.eager import context

from data_prep.photo import ALIGNMENT, aligned_empty
from editcore.nn.kernels import Kernels, kernels

PHOTO, MASK = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.bool)
LEVELS, INSTANCES = tf.TensorSpec([None, None], tf.uint8), tf.TensorSpec([None, None], tf.int32)
SIZE = tf.TensorSpec([2], tf.int32)


def use_full_float32() -> None:
    """For the whole process. A recent GPU's TensorFloat-32 would move edits too far for an export's check."""
    tf.config.experimental.enable_tensor_float_32_execution(False)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    np.copyto(copy := aligned_empty(array.shape, array.dtype), array)
    return copy


def shared_tensor(array: np.ndarray) -> Tensor:
    """A tensor in the array's own memory where its layout allows that. `tf.constant` always copies."""
    in_place = array.flags.carray and array.ctypes.data % ALIGNMENT == 0
    return tf.experimental.dlpack.from_dlpack((array if in_place else aligned_copy(array)).__dlpack__())


def taken_array(tensor: Tensor, source: np.ndarray | None = None) -> np.ndarray:
    """`tensor.numpy()` without its copy, for a result that nothing else reads. It may be `source`, passed on."""
    array = tensor._numpy()
    return array.copy() if np.may_share_memory(array, source) else array


class InferenceFunction:
    """A `tf.function` that skips Grappler, which takes seconds at the first call to gain nothing.

    The public switch is for the whole process, and training needs it on. Inside another graph, this is a plain call.
    Each choice of `kernels` has a trace of its own, so that an export never holds the live model's.
    """

    def __init__(self, function: Callable[..., Any], signature: Sequence[Any]) -> None:
        self._traced = {choice: tf.function(function, signature, autograph=False) for choice in get_args(Kernels)}

    @property
    def traced(self) -> Any:
        return self._traced[kernels()]

    def __call__(self, *arguments: Any) -> Any:
        if not tf.executing_eagerly():
            return self.traced(*arguments)
        runtime = context.context()
        usual, config = runtime.function_call_options, runtime.config
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        runtime.function_call_options = context.FunctionCallOptions(usual.executor_type, config)  # of this thread
        try:
            return self.traced(*arguments)
        finally:
            runtime.function_call_options = usual
