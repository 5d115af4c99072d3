"""SavedModels that are checked, as a server would load them, before they take their place."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import skimage.data
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import resize_area
from editbase.files import atomic_path
from editcore.nn.graphs import LEVELS, PHOTO
from editcore.nn.kernels import use_kernels
from editcore.nn.pretrained import licence_notice
from editcore.serving.decoding import decode_photo

Arrays = dict[str, Any]
PHOTOS = tf.TensorSpec([None, None, None, 3], tf.uint8, "photos")
MASKS = tf.TensorSpec([None, None, None], tf.uint8, "masks")
BOXES = tf.TensorSpec([None, None, 4], tf.float32, "boxes")
_ERROR = 0.25  # in levels, on average: rounding tips a few pixels over a threshold, or to another donor of detail


class Signature(NamedTuple):
    serve: Callable[..., Arrays]
    inputs: list[tf.TensorSpec]
    examples: Sequence[tuple[Arrays, Arrays]]
    """Each is its inputs, and the outputs of the live model."""


def write_saved_model(
    folder: Path, signatures: Mapping[str, Signature], networks: Sequence[keras.Layer], classes: Sequence[str]
) -> None:
    """The names of the `classes` go into two more signatures, and into `assets.extra/classes.json`."""
    # Only the bare variables are tracked: with Keras's layers, the session loader fails on a missing variable.
    module = tf.Module()
    module.weights = [variable.value for network in networks for variable in network.weights]
    functions = {name: tf.function(one.serve, one.inputs, autograph=False) for name, one in signatures.items()}
    functions["classes"] = tf.function(lambda: {"classes": tf.constant(list(classes))}, [], autograph=False)
    functions["class_names"] = tf.function(  # a server cannot call a signature without an input
        lambda rows: {"classes": tf.tile([list(classes)], [tf.size(rows), 1])},
        [tf.TensorSpec([None], tf.int32, "rows")],
        autograph=False,
    )
    examples = [(name, *example) for name, signature in signatures.items() for example in signature.examples]
    with atomic_path(folder) as draft:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        with use_kernels("portable"):
            tf.saved_model.save(module, str(draft), functions, options)
        (draft / "assets.extra").mkdir()
        (draft / "assets.extra" / "classes.json").write_text(json.dumps(list(classes)) + "\n")
        (draft / "assets.extra" / "LICENSES.txt").write_text(_licences(networks))
        served = run_saved_model(draft, [(name, inputs) for name, inputs, _ in examples])
        for outputs, (signature, _, expected) in zip(served, examples, strict=True):
            for name, live in expected.items():
                if outputs[name].shape != live.shape or np.abs(outputs[name] - live * 1.0).sum() > _ERROR * live.size:
                    raise RuntimeError(f"The {name} of the SavedModel's {signature} differ from the live model's.")


def _licences(networks: Sequence[keras.Layer]) -> str:
    pretrained = sorted({network.REPOSITORY for network in networks if hasattr(network, "REPOSITORY")})
    return "".join(["Made by sceneedit, whose code and shipped weights are MIT.\n", *map(licence_notice, pretrained)])


def encoded_signature(plain: Signature) -> Signature:
    """`plain` for image files, by TensorFlow Serving's conventions for REST.

    Every input has a row for each instance, and the names of binary values end in `_bytes`.
    """
    others = plain.inputs[1:]

    def edit(file: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        """An unreadable file makes an empty batch, so that its names are checked all the same."""
        pixels, error = decode_photo(file)
        count = tf.cast(error == "", tf.int32)
        inputs = (row[None][:count] if spec.shape.rank else row for row, spec in zip(rest, others, strict=True))
        edited = plain.serve(pixels[None][:count], *inputs)
        files = (tf.io.encode_png(images, 1) for images in (edited["photos"], edited["masks"][..., None]))
        return *map(tf.strings.reduce_join, files), error

    def serve(*rows: Tensor) -> Arrays:
        def row(number: Tensor) -> tuple[Tensor, ...]:
            return edit(*(tf.gather(batch, number) for batch in rows))

        specs = (tf.TensorSpec([], tf.string),) * 3
        outputs = tf.map_fn(row, tf.range(tf.size(rows[0])), fn_output_signature=specs, parallel_iterations=1)
        return dict(zip(("photo_bytes", "mask_bytes", "error"), outputs, strict=True))

    return Signature(serve, [tf.TensorSpec([None], tf.string, "photo_bytes"), *others], ())


def names_input(name: str) -> tf.TensorSpec:
    """Of any rank, for `rows_of`."""
    return tf.TensorSpec(None, tf.string, name)


def rows_of(names: Tensor, rank: int, known: Sequence[str], classes: Sequence[str], photos: Tensor) -> Tensor:
    """Boolean [batch, known]: which each photo asks for. `names` of up to `rank` are for all, and others have rows.

    Empty names pad a row. An unknown one fails with the `classes`.
    """
    batch, rows = tf.shape(photos)[0], tf.where(tf.rank(names) > rank, tf.pad(tf.shape(names), [[0, 1]])[0], 1)
    names = tf.reshape(names, [rows, tf.size(names) // tf.maximum(rows, 1)])
    matches = tf.equal(names[..., None], list(known))
    unknown = tf.boolean_mask(names, ~tf.reduce_any(matches, axis=2) & ((names != "") | (rank == 0)))
    checks = [
        tf.Assert(tf.size(unknown) == 0, ["Unknown class", unknown, f"Known: {', '.join(classes)}"]),
        tf.Assert((rows == 1) | (rows == batch), ["There are", batch, "photos, but", rows, "rows of names"]),
        tf.Assert((rank > 0) | (tf.shape(names)[1] <= 1), ["Give one name for each photo, not", names]),
    ]
    with tf.control_dependencies(checks):
        return tf.gather(tf.reduce_any(matches, axis=1), tf.minimum(tf.range(batch), rows - 1))


def run_saved_model(folder: Path, requests: Sequence[tuple[str, Arrays]]) -> list[Arrays]:
    """Answer each request to a named signature through the session loader, which is what TensorFlow Serving uses."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        return [
            session.run(
                {key: tensor.name for key, tensor in signatures[name].outputs.items()},
                {signatures[name].inputs[key].name: value for key, value in inputs.items()},
            )
            for name, inputs in requests
        ]


def edit_batch(edit: Callable[..., tuple[Tensor, Tensor]], *batches: Tensor) -> Arrays:
    """A signature's outputs, from a function that gives one photo's edit and mask."""
    specs = PHOTO, LEVELS

    def edited() -> tuple[Tensor, Tensor]:
        return tf.map_fn(lambda parts: edit(*parts), batches, fn_output_signature=specs, parallel_iterations=1)

    photos, masks = tf.cond(tf.shape(batches[0])[0] > 0, edited, lambda: (batches[0], batches[0][..., 0]))
    return {"photos": photos, "masks": masks}


def outputs_of(results: Sequence[Any]) -> Arrays:
    """What `edit_batch` should give, from the live model's results, each with an `image` and a `mask`."""
    return {"photos": np.stack([one.image for one in results]), "masks": np.stack([one.mask for one in results])}


def require_same_shape(photos: Tensor, masks: Tensor) -> tf.Operation:
    return tf.Assert(tf.reduce_all(tf.shape(photos)[:3] == tf.shape(masks)), ["The masks' shape is not the photos'"])


def sample_photo(height: int, width: int) -> np.ndarray:
    return resize_area(skimage.data.astronaut(), height, width)


def noise_cards(count: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Photos of noise, and masks with one large object and one small one in a corner."""
    masks = np.zeros((count, height, width), np.uint8)
    masks[:, height // 3 : -8, width // 4 : -width // 8] = masks[:, :9, :12] = 255
    return np.random.default_rng(0).integers(0, 256, (*masks.shape, 3), np.uint8), masks
