"""The one graph that translates a photo, for the command line, Python, evaluation and the SavedModel.

An editor's `edit` takes a uint8 photo [height, width, 3], an int32 instance map [height, width] and the target's class
number. It gives the edited photo, and a uint8 mask [height, width] with 255 on the new objects.
"""

from pathlib import Path

import keras
import tensorflow as tf
from tensorflow import Tensor

from data_prep.masks import foreground, has_instance_ids
from editcore.imageops.crops import crop_window, image_size, mask_bounds, paste, paste_mask
from editcore.imageops.detail import DetailTransfer, sharpened
from editcore.imageops.morphology import connected_components, dilate, instance_areas, instance_ids
from editcore.imageops.pixels import composite, denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic
from editcore.imageops.sparse import LazyUpsample, Points
from editcore.inpaint.inpainter import Inpainter, load_inpainter
from editcore.nn.graphs import InferenceFunction
from instamask.config import TranslateConfig
from instamask.inference.frames import Frame
from instamask.networks.generators import Pair

_GAP = 1  # parts of a mask this many 256ths of the photo from a common point are one object
_SPECK = 6  # a piece this many times smaller than the largest is a speck
_SIGNATURE = [
    tf.TensorSpec([None, None, 3], tf.uint8),
    tf.TensorSpec([None, None], tf.int32),
    tf.TensorSpec([], tf.int32),
]
_REDRAWN = 24.0  # where a whole photo's colours move by this many levels, most of its old fine detail goes


@tf.function(input_signature=[tf.TensorSpec([None, None], tf.uint8)], autograph=False)
def mask_to_instances(mask: Tensor) -> Tensor:
    """An int32 instance map: a uint8 mask's own ids if it has several, and else its connected components."""
    levels = tf.cast(mask, tf.int32)
    return tf.cond(
        has_instance_ids(levels, keras.ops),
        lambda: levels,
        lambda: connected_components(foreground(levels, keras.ops), _GAP),
    )


def without_specks(shape: Tensor) -> Tensor:
    """A generator's mask [size, size, 1] in [-1, 1], less the faint patches and small pieces apart from its object."""
    regions = connected_components(shape[..., 0] > 0, reach=1)
    areas = instance_areas(regions)
    kept = tf.gather((areas > 0) & (areas * _SPECK >= tf.reduce_max(areas)), regions)
    return tf.where(dilate(tf.cast(kept, tf.float32)[..., None], 2) > 0, shape, -1.0)


class Editor:
    """Fills the old objects' hole, translates each in a frame of its own, and composites them from back to front.

    Without an `inpainter`, the old objects are only painted over.
    """

    def __init__(self, generators: Pair, inpainter: Inpainter | None, size: int) -> None:
        self._generators, self._inpainter, self._size = generators, inpainter, size
        self.networks = [generators, *(inpainter.networks if inpainter else [])]
        self.edit = InferenceFunction(self._edit, _SIGNATURE)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        numbers = instance_ids(objects)
        feet = tf.map_fn(lambda number: mask_bounds(objects == number)[1][0], numbers)
        filled = self._inpainter.fill(photo, objects > 0)[0] if self._inpainter else photo
        with tf.control_dependencies([filled]):  # side by side, filling and painting would take twice the memory
            order = tf.gather(numbers, tf.argsort(feet, stable=True))
        canvas, drawn = tf.foldl(
            lambda done, number: self._paint(done, photo, objects == number, target),
            order,
            (filled, tf.zeros_like(objects, tf.uint8)[..., None]),
            parallel_iterations=1,
        )
        return canvas, tf.squeeze(drawn, 2)

    def _paint(self, done: tuple[Tensor, Tensor], photo: Tensor, mask: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The picture so far, and the mask of its new objects, with one more object."""
        (canvas, drawn), frame = done, Frame.around(mask)
        source = frame.window(photo)
        inputs = normalize(frame.view(source, self._size))[None], normalize(frame.mask(mask, self._size))[None]
        outputs = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        colours, shape = (frame.turned(output[0]) for output in outputs)

        size = tf.stack([frame.side] * 2)
        start = tf.maximum(frame.start, 0)
        visible = tf.minimum(frame.start + size, image_size(photo)) - start
        enlargement = tf.cast(frame.side / self._size, tf.float32)
        steepness = 0.8 * tf.sqrt(tf.maximum(enlargement, 1.0))  # an enlarged outline is made crisp again
        alpha = crop_window(
            LazyUpsample(0.5 + steepness * without_specks(shape), size).everywhere(), start - frame.start, visible
        )
        window, offset = crop_window(canvas, start, visible), tf.unstack(start - frame.start)
        colours, lacks_detail = denormalize(colours), frame.side > self._size
        crisp = tf.cond(lacks_detail, lambda: sharpened(colours, size), lambda: colours)
        smooth, detail = LazyUpsample(crisp, size), DetailTransfer(colours, source)

        def painted(points: Points) -> Tensor:
            in_frame = points.moved(*offset)
            new = smooth.at(in_frame) + tf.cast(lacks_detail, tf.float32) * detail.at(in_frame)
            return quantize(composite(new, points.read(window), tf.minimum(points.read(alpha), 1.0)))

        points = Points.of(alpha > 0)
        return paste(canvas, points.written(window, points.map(painted)), start), paste_mask(drawn, alpha > 0.5, start)


class PhotoEditor:
    """The photo is stretched to the generator's size, and keeps its fine detail wherever that changes it little.

    A model that `reads_masks` redraws the whole photo. For any other, the objects only say where its work may show.
    """

    def __init__(self, generators: Pair, size: int, *, reads_masks: bool) -> None:
        self._generators, self._size, self._reads_masks = generators, size, reads_masks
        self.networks = [generators]
        self.edit = InferenceFunction(self._edit, _SIGNATURE)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        square, size, chosen = [self._size] * 2, image_size(photo), objects[..., None] > 0
        small = tf.clip_by_value(resize_bicubic(photo, square), 0, 255)
        inputs = (
            normalize(small)[None],
            2 * tf.image.resize(tf.cast(chosen, tf.uint8), square, antialias=True)[None] - 1,
        )
        colours, shape = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        redrawn = denormalize(colours[0])
        change = dilate(tf.reduce_mean(tf.abs(redrawn - small), axis=-1, keepdims=True), 1)
        kept = tf.image.resize(tf.exp(-tf.square(change / _REDRAWN)), size)
        image = LazyUpsample(redrawn, size).everywhere() + kept * (
            tf.cast(photo, tf.float32) - LazyUpsample(small, size).everywhere()
        )
        shows = tf.reduce_any(chosen) if self._reads_masks else chosen
        mask = shows & (tf.image.resize(shape[0], size) > 0)
        return tf.where(shows, quantize(image), photo), 255 * tf.cast(mask[..., 0], tf.uint8)


def make_editor(config: TranslateConfig, generators: Pair, inpainter: Inpainter | None) -> Editor | PhotoEditor:
    if config.per_object:
        return Editor(generators, inpainter, config.size)
    return PhotoEditor(generators, config.size, reads_masks=config.has_masks)


def inpainter_for(config: TranslateConfig, source: str | Path | Inpainter | None = None) -> Inpainter | None:
    config.check_inpainter(source)
    return load_inpainter(source) if config.model == "objects" else None
