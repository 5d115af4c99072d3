"""The translator as a SavedModel."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.export import write_saved_model
from instamask.editor import number_objects
from instamask.translator import Translator

SIGNATURE = [
    tf.TensorSpec([None, None, None, 3], tf.uint8, "photos"),
    tf.TensorSpec([None, None, None], tf.uint8, "masks"),
    tf.TensorSpec([], tf.string, "target"),
]


def export_saved_model(translator: Translator, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once it has matched the live model at two sizes, one in each direction."""
    editor, classes = translator.editor, translator.config.classes

    def serve(photos: Tensor, masks: Tensor, target: Tensor) -> dict[str, Tensor]:
        chosen = tf.equal(list(classes), target)
        checks = [
            tf.Assert(tf.reduce_any(chosen), ["Unknown target class", target, f"Known: {', '.join(classes)}"]),
            tf.Assert(tf.reduce_all(tf.shape(photos)[:3] == tf.shape(masks)), ["The masks' shape is not the photos'"]),
        ]
        with tf.control_dependencies(checks):
            number = tf.argmax(chosen, output_type=tf.int32)
            edited, new_masks = tf.map_fn(
                lambda pair: editor.edit(pair[0], number_objects(pair[1]), number),
                (photos, masks),
                fn_output_signature=(tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, None], tf.uint8)),
                parallel_iterations=1,
            )
        return {"photos": edited, "masks": new_masks}

    examples = []
    for target, (count, height, width) in zip(classes, ((2, 96, 128), (1, 420, 333)), strict=True):
        photos, masks = _test_cards(count, height, width)
        live = [translator.translate(photo, target, mask=mask) for photo, mask in zip(photos, masks, strict=True)]
        expected = {"photos": np.stack([one.image for one in live]), "masks": np.stack([one.mask for one in live])}
        examples.append(({"photos": photos, "masks": masks, "target": target}, expected))
    write_saved_model(folder, serve, SIGNATURE, [editor.generators, editor.filler.network], examples)


def _test_cards(count: int, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise, with one large object and one small one in a corner."""
    masks = np.zeros((count, height, width), np.uint8)
    masks[:, height // 3 : -8, width // 4 : -width // 8] = masks[:, :9, :12] = 255
    return np.random.default_rng(0).integers(0, 256, (*masks.shape, 3), np.uint8), masks
