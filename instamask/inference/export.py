"""The translator as a SavedModel."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size
from editcore.nn.kernels import use_kernels
from editcore.serving.export import (
    BOXES,
    MASKS,
    PHOTOS,
    Arrays,
    Signature,
    edit_batch,
    encoded_signature,
    names_input,
    noise_cards,
    outputs_of,
    require_same_shape,
    rows_of,
    sample_photo,
    write_saved_model,
)
from instamask.inference.finder import working_copy
from instamask.inference.translator import Translator

_TARGET = names_input("target")


@use_kernels("portable")
def export_saved_model(translator: Translator, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once each signature that takes pixels has matched the live model in float32."""
    signatures = {"serving_default": _by_mask(translator), "boxes": _by_boxes(translator), "find": _unaided(translator)}
    signatures["encoded"] = encoded_signature(signatures["find"])
    signatures["encoded_boxes"] = encoded_signature(signatures["boxes"])
    networks = [*translator.editor.networks, *translator.finder.networks]
    write_saved_model(folder, signatures, networks, translator.config.classes)


def _by_mask(translator: Translator) -> Signature:
    def instances(_: Tensor, copy: Tensor, photo: Tensor, mask: Tensor) -> Tensor:
        return translator.finder.in_mask(copy, mask)

    def serve(photos: Tensor, masks: Tensor, target: Tensor) -> Arrays:
        with tf.control_dependencies([require_same_shape(photos, masks)]):
            return _edited(translator, target, instances, photos, masks)

    examples = []
    for target, size in zip(translator.config.classes, ((2, 96, 128), (1, 420, 333)), strict=True):
        photos, masks = noise_cards(*size)
        live = [translator.translate(photo, target, mask=mask) for photo, mask in zip(photos, masks, strict=True)]
        examples.append(({"photos": photos, "masks": masks, "target": target}, outputs_of(live)))
    return Signature(serve, [PHOTOS, MASKS, _TARGET], examples)


def _by_boxes(translator: Translator) -> Signature:
    def instances(_: Tensor, copy: Tensor, photo: Tensor, boxes: Tensor) -> Tensor:
        return translator.finder.in_boxes(copy, boxes, image_size(photo))

    def serve(photos: Tensor, boxes: Tensor, target: Tensor) -> Arrays:
        return _edited(translator, target, instances, photos, boxes)

    photo, boxes, target = (
        sample_photo(96, 128),
        [(5, 3, 60, 56), (44, 40, 80.4, 70), (100.6, 9, 101.4, 30)],
        translator.config.target,
    )
    example = {"photos": photo[None], "boxes": np.array([boxes], np.float32), "target": target}
    return Signature(
        serve, [PHOTOS, BOXES, _TARGET], [(example, outputs_of([translator.translate(photo, target, boxes=boxes)]))]
    )


def _unaided(translator: Translator) -> Signature:
    def instances(target: Tensor, copy: Tensor, _: Tensor) -> Tensor:
        return translator.finder.without_close_ups(translator.finder.of_class(copy, 1 - target))

    def serve(photos: Tensor, target: Tensor) -> Arrays:
        return _edited(translator, target, instances, photos)

    photo, target = sample_photo(96, 128), translator.config.target
    example = {"photos": photo[None], "target": target}
    return Signature(serve, [PHOTOS, _TARGET], [(example, outputs_of([translator.translate(photo, target)]))])


def _edited(translator: Translator, target: Tensor, objects: Callable[..., Tensor], *batches: Tensor) -> Arrays:
    """`objects` makes an instance map from the target's number, the working copy, and an item of each batch."""
    classes = translator.config.classes
    numbers = tf.cast(rows_of(target, 0, classes, classes, batches[0])[:, 1], tf.int32)

    def edit(photo: Tensor, number: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor]:
        copy = working_copy(photo)
        instances = translator.finder.with_occluders(copy, objects(number, copy, photo, *rest))
        return translator.editor.edit(photo, instances, number)

    return edit_batch(edit, batches[0], numbers, *batches[1:])
