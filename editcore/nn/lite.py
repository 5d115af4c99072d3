"""Functions with int8 weights through LiteRT, for live editing on a CPU. Each is converted once, and cached."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

import cv2
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, SignatureRunner
from tensorflow import Tensor

from editbase.cache import cache_draft, cache_file
from editbase.environment import without_stderr
from editbase.errors import UserError
from editcore.nn.kernels import use_kernels

_CORES_A_THREAD = 4  # tiles, objects and photos already run side by side


class LiteFunction:
    """Of a `function` from a float32 tensor of `shape` to several. `method` is the `method_key` of what it computes.

    It takes and gives arrays, in any thread.
    """

    def __init__(
        self, function: Callable[[Tensor], Sequence[Tensor]], shape: Sequence[int | None], method: bytes
    ) -> None:
        file = cache_file("models", method, [], ".tflite")
        if file.is_file():
            self._model = file.read_bytes()
        else:
            with ThreadPoolExecutor(1) as thread:  # apart from any graph that this one is tracing
                self._model = thread.submit(_converted, function, shape).result()
            with suppress(UserError), cache_draft(file) as draft:  # editing needs no place to write
                draft.write_bytes(self._model)
        self._idle: dict[tuple[int, ...], SimpleQueue[SignatureRunner]] = defaultdict(SimpleQueue)
        with without_stderr():  # the first one announces itself
            self._new_interpreter().allocate_tensors()

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        try:
            runner = self._idle[x.shape].get_nowait()
        except Empty:
            runner = self._new_interpreter().get_signature_runner()
        outputs = runner(x=x)
        self._idle[x.shape].put(runner)
        return [outputs[f"output_{number}"] for number in range(len(outputs))]

    def _new_interpreter(self) -> Interpreter:
        return Interpreter(model_content=self._model, num_threads=max(cv2.getNumberOfCPUs() // _CORES_A_THREAD, 1))


def _converted(function: Callable[[Tensor], Sequence[Tensor]], shape: Sequence[int | None]) -> bytes:
    with use_kernels("plain"), without_stderr():
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape, name="x"))
        (module := tf.Module()).weights = list(traced.variables)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], module)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()
