"""SavedModels that are checked, as a server would load them, before they take their place."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from data_prep.files import staged

Arrays = dict[str, Any]


def write_saved_model(
    folder: Path,
    serve: Callable[..., Arrays],
    signature: list[tf.TensorSpec],
    networks: Sequence[keras.Layer],
    examples: Sequence[tuple[Arrays, Arrays]],
) -> None:
    """Export `serve` as `serving_default`. Each example is its inputs, and the uint8 outputs of the live model."""
    # Only the bare variables are tracked: with Keras's layers, the session loader fails on a missing variable.
    module = tf.Module()
    module.weights = [variable.value for network in networks for variable in network.weights]
    function = tf.function(serve, input_signature=signature, autograph=False)
    with staged(folder) as draft:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(draft), {"serving_default": function}, options)
        served = run_saved_model(draft, [inputs for inputs, _ in examples])
        for outputs, (_, expected) in zip(served, examples, strict=True):
            for name, live in expected.items():
                # Rounding may move any value by 1, and tip a few across a threshold.
                if outputs[name].shape != live.shape or (np.abs(outputs[name].astype(int) - live) > 1).mean() > 1e-3:
                    raise RuntimeError(
                        f"The SavedModel's {name} differ from the live model's at the size {live.shape}."
                    )


def run_saved_model(folder: Path, requests: Sequence[Arrays]) -> list[Arrays]:
    """Answer each request through the session loader, which is what TensorFlow Serving uses."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["serving_default"]
        outputs = {name: tensor.name for name, tensor in signature.outputs.items()}
        return [
            session.run(outputs, {signature.inputs[name].name: value for name, value in request.items()})
            for request in requests
        ]
