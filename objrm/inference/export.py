"""The remover as a SavedModel. Its signatures make `Scene`'s choices in a graph, and take the same steps from there."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.classes import spellings
from data_prep.geometry import pixel_windows
from data_prep.thresholds import foreground
from editcore.imageops.crops import crop_window, image_size
from editcore.inpaint.inpainter import NOTHING
from editcore.nn.graphs import PHOTO, InferenceFunction
from editcore.nn.kernels import use_kernels
from editcore.segment.boxes import box_area, box_iou, box_pixels
from editcore.segment.classes.search import Findings
from editcore.segment.detect import MAX_OBJECTS, Detections
from editcore.segment.objects import SAME_BOX
from editcore.segment.stage import NO_CUES, NO_MASKS, ObjectStage, box_mask, draw_masks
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
from objrm.inference.editor import Editor, SingleStageEditor
from objrm.inference.remover import Remover


@use_kernels("portable")
def export_saved_model(remover: Remover, folder: Path) -> None:
    """Write `folder/saved_model.pb`, once each signature that takes pixels has matched the live model in float32."""
    signatures = {"serving_default": _by_class(remover)}
    signatures["encoded"] = encoded_signature(signatures["serving_default"])
    if isinstance(editor := remover.editor, Editor):
        signatures["fill"] = _by_mask(remover, editor)
        if editor.search.stage:
            signatures |= {"objects": _listing(remover, editor), "boxes": _by_boxes(remover, editor)}
    write_saved_model(folder, signatures, editor.networks, remover.classes)


def _by_class(remover: Remover) -> Signature:
    editor, names = remover.editor, spellings(remover.classes)

    def edit(photo: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(editor, SingleStageEditor):
            return editor.erase(photo, chosen), tf.ones_like(photo[..., 0]) * 255
        search, size = editor.search, image_size(photo)
        findings, threshold = search.find(photo), search.settings.threshold
        found = findings.detections
        going = tf.gather(chosen, found.labels) & (found.scores >= threshold)
        wanted = going | _belongs(findings, going)
        found = found.where(wanted)
        logits = search.stage.cut_all(photo, found.boxes, found.cues)[1] if search.stage else NO_MASKS
        boxes, masks = (tf.boolean_mask(part, tf.boolean_mask(going, wanted)) for part in (found.boxes, logits))
        maps = search.unexplained(findings, chosen, threshold, size, (boxes, masks))
        leftovers = search.cut_along(findings, maps, size)[1]
        return _filled(editor, photo, editor.hole(photo, found.boxes, logits, leftovers, shadows=True))

    traced = InferenceFunction(edit, [PHOTO, tf.TensorSpec([len(remover.classes)], tf.bool)])

    def serve(photos: Tensor, classes: Tensor) -> Arrays:
        asked = rows_of(classes, 1, list(names), remover.classes, photos)
        means = np.equal.outer(list(names.values()), range(len(remover.classes)))
        return edit_batch(traced, photos, tf.reduce_any(asked[..., None] & means, axis=1))

    examples = []
    for count, height, width in ((2, 96, 128), (1, 420, 333)):
        photos = np.stack([sample_photo(height, width)] * count)
        live = [remover.remove(photos[0], remover.classes)] * count
        examples.append(({"photos": photos, "classes": list(remover.classes)}, outputs_of(live)))
    return Signature(serve, [PHOTOS, names_input("classes")], examples)


def _by_mask(remover: Remover, editor: Editor) -> Signature:
    def edit(photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return _filled(editor, photo, editor.grow(foreground(mask, keras.ops)))

    def serve(photos: Tensor, masks: Tensor) -> Arrays:
        with tf.control_dependencies([require_same_shape(photos, masks)]):
            return edit_batch(edit, photos, masks)

    photos, masks = noise_cards(1, 420, 333)
    live = [remover.remove(photos[0], mask=masks[0])]
    return Signature(serve, [PHOTOS, MASKS], [({"photos": photos, "masks": masks}, outputs_of(live))])


def _by_boxes(remover: Remover, editor: Editor) -> Signature:
    stage, threshold = remover.stage, editor.search.settings.threshold

    def edit(photo: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        size, findings = image_size(photo), editor.search.find(photo)
        boxes, found = pixel_windows(boxes, tf.cast(size, tf.float32), keras.ops), findings.detections
        boxes, sure = tf.boolean_mask(boxes, box_area(boxes) > 0), found.scores >= threshold
        meant = sure & tf.reduce_any(box_iou(found.boxes[:, None], boxes) > SAME_BOX, axis=1)
        own, looser = stage.cut_all(photo, boxes, tf.tile(NO_CUES[None], [tf.shape(boxes)[0], 1, 1, 1]))
        things = found.where(_belongs(findings, meant))
        looser = tf.concat([looser, stage.cut_all(photo, things.boxes, things.cues)[1]], axis=0)
        hole = editor.hole(photo, tf.concat([boxes, things.boxes], axis=0), looser, None, shadows=True)
        alike = sure & tf.reduce_any(meant & (found.labels[:, None] == found.labels), axis=1)
        kept = _neighbours(stage, photo, found.where(alike), draw_masks(boxes, own, size), hole)
        return _filled(editor, photo, hole & ~kept, kept)

    photo, boxes = sample_photo(96, 128), [(5, 3, 92, 96), (88.6, 0, 116, 54.4)]
    example = {"photos": photo[None], "boxes": np.array([boxes], np.float32)}
    examples = [(example, outputs_of([remover.remove(photo, boxes=boxes)]))]
    return Signature(lambda photos, boxes: edit_batch(edit, photos, boxes), [PHOTOS, BOXES], examples)


def _listing(remover: Remover, editor: Editor) -> Signature:
    """Each photo's objects, the surest first. Zeros and empty names pad the rows."""

    def listed(photo: Tensor) -> tuple[Tensor, ...]:
        found = editor.search.find(photo).detections
        found = found.where(found.scores >= editor.search.settings.threshold)
        order = tf.argsort(-found.scores, stable=True)
        parts = (tf.gather(part, order) for part in (found.boxes, found.labels + 1, found.scores))
        return tuple(tf.concat([x, tf.zeros([MAX_OBJECTS, *x.shape[1:]], x.dtype)], 0)[:MAX_OBJECTS] for x in parts)

    def serve(photos: Tensor) -> Arrays:
        specs = tf.TensorSpec([MAX_OBJECTS, 4]), tf.TensorSpec([MAX_OBJECTS], tf.int32), tf.TensorSpec([MAX_OBJECTS])
        boxes, labels, scores = tf.map_fn(listed, photos, fn_output_signature=specs)
        most = tf.math.count_nonzero(tf.reduce_any(labels > 0, axis=0), dtype=tf.int32)
        names = tf.gather(["", *remover.classes], labels[:, :most])
        return {"boxes": boxes[:, :most], "labels": names, "scores": scores[:, :most]}

    photo = sample_photo(96, 128)
    live = np.reshape([one.box for one in remover.look(photo).objects], (1, -1, 4))
    return Signature(serve, [PHOTOS], [({"photos": photo[None]}, {"boxes": live})])


def _belongs(findings: Findings, chosen: Tensor) -> Tensor:
    """Which detections are carried or ridden by a `chosen` one."""
    return tf.gather(tf.pad(chosen, [[1, 0]]), findings.owners + 1)


def _neighbours(stage: ObjectStage, photo: Tensor, others: Detections, shape: Tensor, hole: Tensor) -> Tensor:
    """The mask of those `others` that the `hole` reaches, and that lie mostly outside the removed `shape`."""

    def within(mask: Tensor, box: Tensor) -> Tensor:
        return crop_window(mask[..., None], *box_pixels(box, image_size(photo)))

    def apart(one: tuple[Tensor, Tensor]) -> Tensor:
        removed = within(shape, one[0])
        own = box_mask(one[1], image_size(removed))
        return 2 * tf.math.count_nonzero(removed & own) < tf.math.count_nonzero(own)

    near = others.where(
        tf.map_fn(lambda box: tf.reduce_any(within(hole, box)), others.boxes, fn_output_signature=tf.bool)
    )
    masks = near.boxes, stage.cut_all(photo, near.boxes, near.cues)[0]
    spared = tf.map_fn(apart, masks, fn_output_signature=tf.bool)
    return draw_masks(*(tf.boolean_mask(part, spared) for part in masks), image_size(photo))


def _filled(editor: Editor, photo: Tensor, hole: Tensor, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
    levels = 255 * tf.cast(hole, tf.uint8)
    return editor.fill(photo, levels, NOTHING if kept is None else kept), levels
