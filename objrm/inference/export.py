"""The remover as a SavedModel."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.classes import spellings
from editcore.serving.export import (
    MASKS,
    PHOTOS,
    Arrays,
    Signature,
    edit_batch,
    encoded_signature,
    noise_cards,
    outputs_of,
    require_same_shape,
    sample_photo,
    write_saved_model,
)
from objrm.inference.editor import Editor
from objrm.inference.remover import Remover


def export_saved_model(remover: Remover, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once each signature that takes pixels has matched the live model."""
    signatures = {"serving_default": _by_class(remover)}
    signatures["encoded"] = encoded_signature(signatures["serving_default"])
    if isinstance(remover.editor, Editor):
        signatures["fill"] = _by_mask(remover, remover.editor)
    write_saved_model(folder, signatures, remover.editor.networks, remover.classes)


def _by_class(remover: Remover) -> Signature:
    editor, names = remover.editor, spellings(remover.classes)

    def serve(photos: Tensor, classes: Tensor) -> Arrays:
        matches = tf.equal(classes[:, None], list(names))
        message = ["Unknown class among", classes, f"Known: {', '.join(remover.classes)}"]
        with tf.control_dependencies([tf.Assert(tf.reduce_all(tf.reduce_any(matches, axis=1)), message)]):
            means = np.equal.outer(list(names.values()), range(len(remover.classes)))
            chosen = tf.reduce_any(matches[..., None] & means, axis=[0, 1])
            return edit_batch(lambda photo: editor.erase(photo, editor.search(photo), chosen)[:2], photos)

    examples = []
    for count, height, width in ((2, 96, 128), (1, 420, 333)):
        photos = np.stack([sample_photo(height, width)] * count)
        live = [remover.remove(photos[0], remover.classes)] * count
        examples.append(({"photos": photos, "classes": list(remover.classes)}, outputs_of(live)))
    return Signature(serve, [PHOTOS, tf.TensorSpec([None], tf.string, "classes")], examples)


def _by_mask(remover: Remover, editor: Editor) -> Signature:
    def serve(photos: Tensor, masks: Tensor) -> Arrays:
        with tf.control_dependencies([require_same_shape(photos, masks)]):
            return edit_batch(lambda photo, mask: editor.fill(photo, mask)[:2], photos, masks)

    photos, masks = noise_cards(1, 420, 333)
    live = [remover.remove(photos[0], mask=masks[0])]
    return Signature(serve, [PHOTOS, MASKS], [({"photos": photos, "masks": masks}, outputs_of(live))])
