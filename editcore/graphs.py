"""The graphs that edit photos: traced once, for photos of every size."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context


class Graph:
    """A `tf.function` that skips TensorFlow's graph optimiser, which takes seconds at the first call to gain nothing.

    The public switch is for the whole process, and training needs it on. Inside another graph, this is a plain call.
    """

    def __init__(self, function: Callable[..., Any], signature: Sequence[Any]) -> None:
        self.traced = tf.function(function, signature, autograph=False)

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
