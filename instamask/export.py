"""The translator as a SavedModel."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.export import (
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
from editcore.windows import cut, extent
from instamask.editor import number_objects
from instamask.masks.grabcut import GrabCutMasks
from instamask.translator import Translator

_TARGET = tf.TensorSpec([], tf.string, "target")
_BOXES = tf.TensorSpec([None, None, 4], tf.float32, "boxes")


def export_saved_model(translator: Translator, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once each signature that takes pixels has matched the live model."""
    signatures = {"serving_default": _by_mask(translator), "boxes": _by_boxes(translator)}
    signatures["encoded_boxes"] = encoded_signature(signatures["boxes"])
    networks = list(translator.editor.networks)
    if isinstance(translator.box_masks, GrabCutMasks):
        networks += translator.box_masks.segmenter.networks
    if translator.can_find:
        signatures["find"] = _unaided(translator)
        signatures["encoded"] = encoded_signature(signatures["find"])
        networks += translator.coseg.finder.networks if translator.config.has_masks else []
    write_saved_model(folder, signatures, networks, translator.config.classes)


def _by_mask(translator: Translator) -> Signature:
    def serve(photos: Tensor, masks: Tensor, target: Tensor) -> Arrays:
        with tf.control_dependencies([require_same_shape(photos, masks)]):
            return _edited(translator, target, lambda _, photo, mask: number_objects(mask), photos, masks)

    examples = []
    for target, size in zip(translator.config.classes, ((2, 96, 128), (1, 420, 333)), strict=True):
        photos, masks = noise_cards(*size)
        live = [translator.translate(photo, target, mask=mask) for photo, mask in zip(photos, masks, strict=True)]
        examples.append(({"photos": photos, "masks": masks, "target": target}, outputs_of(live)))
    return Signature(serve, [PHOTOS, MASKS, _TARGET], examples)


def _by_boxes(translator: Translator) -> Signature:
    source = translator.box_masks
    inside = source.segmenter if isinstance(source, GrabCutMasks) else lambda photo, start, size: tf.fill(size, True)

    def serve(photos: Tensor, boxes: Tensor, target: Tensor) -> Arrays:
        return _edited(translator, target, lambda _, photo, boxes: _boxed(photo, boxes, inside), photos, boxes)

    photo, boxes, target = sample_photo(96, 128), [(5, 3, 60, 56), (44, 40, 80.4, 70)], translator.config.target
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
    """`objects` makes an object map from the target's number and an item of each batch. Photos come first."""
    classes = translator.config.classes
    chosen = tf.equal(list(classes), target)
    known = tf.Assert(tf.reduce_any(chosen), ["Unknown target class", target, f"Known: {', '.join(classes)}"])
    with tf.control_dependencies([known]):
        number = tf.argmax(chosen, output_type=tf.int32)
        return edit_batch(lambda *item: translator.editor.edit(item[0], objects(number, *item), number), *batches)


def _boxed(photo: Tensor, boxes: Tensor, inside: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Tensor:
    """`FromAnnotations.object_map` in a graph. A box that covers no pixel is passed over, so zeros can pad a batch."""
    size, corners = extent(photo), tf.reshape(boxes, [-1, 2, 2])[..., ::-1]
    windows = tf.cast(tf.round(tf.clip_by_value(corners, 0, tf.cast(size, tf.float32))), tf.int32)
    order = tf.argsort(-tf.reduce_prod(corners[:, 1] - corners[:, 0], axis=1), stable=True)

    def add(objects: Tensor, index: Tensor) -> Tensor:
        start, end = tf.unstack(windows[index])

        def added() -> Tensor:
            return tf.where(cut(inside(photo, start, end - start)[..., None], -start, size)[..., 0], index + 1, objects)

        return tf.cond(tf.reduce_all(end > start), added, lambda: objects)

    return tf.foldl(add, order, tf.zeros(size, tf.int32), parallel_iterations=1)
