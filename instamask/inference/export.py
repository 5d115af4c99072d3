"""The translator as a SavedModel."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size
from editcore.segment.boxes import boxes_to_instances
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
from instamask.inference.editor import mask_to_instances
from instamask.inference.translator import Translator
from instamask.masks.sources import GrabCutMasks

_TARGET = tf.TensorSpec([], tf.string, "target")
_BOXES = tf.TensorSpec([None, None, 4], tf.float32, "boxes")


def export_saved_model(translator: Translator, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once each signature that takes pixels has matched the live model."""
    signatures = {"serving_default": _by_mask(translator), "boxes": _by_boxes(translator), "find": _unaided(translator)}
    signatures["encoded"] = encoded_signature(signatures["find"])
    signatures["encoded_boxes"] = encoded_signature(signatures["boxes"])
    networks = list(translator.editor.networks)
    if isinstance(translator.box_masks, GrabCutMasks):
        networks += translator.box_masks.grabcut.networks
    if translator.config.has_masks:
        networks += translator.coseg.cosegmenter.networks
    write_saved_model(folder, signatures, networks, translator.config.classes)


def _by_mask(translator: Translator) -> Signature:
    def serve(photos: Tensor, masks: Tensor, target: Tensor) -> Arrays:
        with tf.control_dependencies([require_same_shape(photos, masks)]):
            return _edited(translator, target, lambda _, photo, mask: mask_to_instances(mask), photos, masks)

    examples = []
    for target, size in zip(translator.config.classes, ((2, 96, 128), (1, 420, 333)), strict=True):
        photos, masks = noise_cards(*size)
        live = [translator.translate(photo, target, mask=mask) for photo, mask in zip(photos, masks, strict=True)]
        examples.append(({"photos": photos, "masks": masks, "target": target}, outputs_of(live)))
    return Signature(serve, [PHOTOS, MASKS, _TARGET], examples)


def _by_boxes(translator: Translator) -> Signature:
    def instances(_: Tensor, photo: Tensor, boxes: Tensor) -> Tensor:
        segment = translator.box_masks.segment
        return boxes_to_instances(boxes, image_size(photo), lambda _, start, size: (segment(photo, start, size), start))

    def serve(photos: Tensor, boxes: Tensor, target: Tensor) -> Arrays:
        return _edited(translator, target, instances, photos, boxes)

    photo, boxes, target = (
        sample_photo(96, 128),
        [(5, 3, 60, 56), (44, 40, 80.4, 70), (100.6, 9, 101.4, 30)],
        translator.config.target,
    )
    example = {"photos": photo[None], "boxes": np.array([boxes], np.float32), "target": target}
    return Signature(
        serve, [PHOTOS, _BOXES, _TARGET], [(example, outputs_of([translator.translate(photo, target, boxes=boxes)]))]
    )


def _unaided(translator: Translator) -> Signature:
    def serve(photos: Tensor, target: Tensor) -> Arrays:
        return _edited(translator, target, lambda number, photo: translator.find(photo, 1 - number), photos)

    photo, target = sample_photo(96, 128), translator.config.target
    example = {"photos": photo[None], "target": target}
    return Signature(serve, [PHOTOS, _TARGET], [(example, outputs_of([translator.translate(photo, target)]))])


def _edited(translator: Translator, target: Tensor, objects: Callable[..., Tensor], *batches: Tensor) -> Arrays:
    """`objects` makes an instance map from the target's number and an item of each batch. Photos come first."""
    classes = translator.config.classes
    chosen = tf.equal(list(classes), target)
    known = tf.Assert(tf.reduce_any(chosen), ["Unknown target class", target, f"Known: {', '.join(classes)}"])
    with tf.control_dependencies([known]):
        number = tf.argmax(chosen, output_type=tf.int32)
        return edit_batch(lambda *item: translator.editor.edit(item[0], objects(number, *item), number), *batches)
