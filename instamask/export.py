"""The translator as a SavedModel."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.export import MASKS, PHOTOS, Signature, edit_batch, noise_cards, require_same_shape, write_saved_model
from instamask.editor import number_objects
from instamask.translator import Translator


def export_saved_model(translator: Translator, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once it has matched the live model at two sizes, one in each direction."""
    editor, classes = translator.editor, translator.config.classes

    def serve(photos: Tensor, masks: Tensor, target: Tensor) -> dict[str, Tensor]:
        chosen = tf.equal(list(classes), target)
        known = tf.Assert(tf.reduce_any(chosen), ["Unknown target class", target, f"Known: {', '.join(classes)}"])
        with tf.control_dependencies([known, require_same_shape(photos, masks)]):
            number = tf.argmax(chosen, output_type=tf.int32)
            return edit_batch(lambda photo, mask: editor.edit(photo, number_objects(mask), number), photos, masks)

    examples = []
    for target, (count, height, width) in zip(classes, ((2, 96, 128), (1, 420, 333)), strict=True):
        photos, masks = noise_cards(count, height, width)
        live = [translator.translate(photo, target, mask=mask) for photo, mask in zip(photos, masks, strict=True)]
        expected = {"photos": np.stack([one.image for one in live]), "masks": np.stack([one.mask for one in live])}
        examples.append(({"photos": photos, "masks": masks, "target": target}, expected))
    signature = Signature(serve, [PHOTOS, MASKS, tf.TensorSpec([], tf.string, "target")], examples)
    write_saved_model(folder, {"serving_default": signature}, [editor.generators, editor.filler.network])
