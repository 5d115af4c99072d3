"""The graphs that edit photos: traced once for photos of every size, and fed without copies of them."""

import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor
from tensorflow.python.eager import context

from data_prep.photo import ALIGNMENT, aligned_empty
from editbase.cache import cache_file, method_key
from editcore.nn.graph_cache import StoredGraph
from editcore.nn.kernels import Kernels, kernels

PHOTO, MASK = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.bool)
LEVELS, INSTANCES = tf.TensorSpec([None, None], tf.uint8), tf.TensorSpec([None, None], tf.int32)
SIZE = tf.TensorSpec([2], tf.int32)
_STORING = threading.Lock()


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


@dataclass(frozen=True)
class Closure:
    """All that a function's graph follows from, besides this project's code."""

    settings: object = ()
    """Whatever their `repr` tells apart. None stands for code of the user's, which may change unseen."""
    networks: Sequence[keras.Layer] = ()
    """All that hold its variables. Their values do not count."""

    def __add__(self, other: Closure) -> Closure:
        settings = self.settings, other.settings
        return Closure(None if None in settings else settings, [*self.networks, *other.networks])


PURE, UNKNOWN = Closure(), Closure(None)


class InferenceFunction:
    """A `tf.function` that skips Grappler, which takes seconds at the first call to gain nothing.

    The public switch is for the whole process, and training needs it on. Inside another graph, this is a plain call.
    Each choice of `kernels` has a trace of its own, so that an export never holds the live model's.

    With its `closure`, the graph for a CPU is cached on disk. The function's return type must then be annotated.
    """

    def __init__(self, function: Callable[..., Any], signature: Sequence[Any], closure: Closure = UNKNOWN) -> None:
        self._function, self._signature, self._closure = function, signature, closure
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
        if self._closure.settings is not None and kernels() == "tuned":
            inputs = [*map(_fitted, arguments, self._signature, strict=True)]
            outputs = self._stored(tf.nest.flatten(inputs), self._handles, config.SerializeToString())
            return _packed(self._returns, iter(outputs))
        runtime.function_call_options = context.FunctionCallOptions(usual.executor_type, config)  # of this thread
        try:
            return self.traced(*arguments)
        finally:
            runtime.function_call_options = usual

    @cached_property
    def _stored(self) -> StoredGraph:
        settings, networks = self._closure.settings, self._closure.networks
        named = getattr(self._function, "func", self._function)
        shapes = [(one.compute_dtype, [weight.shape for weight in one.weights]) for one in networks]
        method = method_key(None, named.__module__, named.__qualname__, self._signature, settings, shapes)
        file = cache_file("graphs", method, [], ".pb")
        with _STORING:
            return StoredGraph.read(file) or StoredGraph.write(file, self.traced.get_concrete_function(), self._handles)

    @cached_property
    def _handles(self) -> list[Tensor]:
        return [weight.value.handle for network in self._closure.networks for weight in network.weights]

    @cached_property
    def _returns(self) -> Any:
        return inspect.signature(self._function).return_annotation


def _fitted(argument: Any, spec: Any) -> Any:
    if not isinstance(spec, tf.TensorSpec):
        return [*map(_fitted, argument, spec, strict=True)]
    spec.shape.assert_is_compatible_with((tensor := tf.convert_to_tensor(argument, spec.dtype)).shape)
    return tensor


def _packed(kind: Any, tensors: Iterator[Tensor]) -> Any:
    """The next `tensors` as a `kind`: a tensor, or a tuple of such kinds, named or not."""
    if kind is Tensor:
        return next(tensors)
    if parts := get_args(kind):
        return tuple(_packed(part, tensors) for part in parts)
    return kind(*(_packed(part, tensors) for part in kind.__annotations__.values()))
