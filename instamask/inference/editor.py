"""The one graph that translates a photo, for the command line, Python, evaluation and the SavedModel.

An editor's `edit` takes a uint8 photo [height, width, 3], an int32 instance map and the target's class number. The map
may be smaller than the photo, and -1 in it marks what must stay. It gives the edited photo, and a uint8 mask
[height, width] with 255 on the new objects.
"""

from pathlib import Path

import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import crop_window, image_size, sample_window
from editcore.imageops.detail import GrainTransfer, blurred, without_checkerboard
from editcore.imageops.morphology import connected_components, dilate, instance_areas, instance_ids
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic, resize_nearest, upsample_mask
from editcore.imageops.sparse import LazyUpsample, Points, repaint
from editcore.inpaint.inpainter import Inpainter, load_inpainter
from editcore.nn.graphs import INSTANCES, PHOTO, PURE, Closure, InferenceFunction
from editcore.segment.boxes import instance_boxes
from editcore.segment.shadows import with_shadows
from instamask.config import TranslateConfig
from instamask.inference.frames import Frame
from instamask.inference.harmonization import harmonized, shadow, softness
from instamask.inference.placement import placed
from instamask.networks.generators import Pair
from instamask.upscaler.network import shipped_upscaler

_SPECK = 6  # a piece this many times smaller than the largest is a speck
_SIGNATURE = [PHOTO, INSTANCES, tf.TensorSpec([], tf.int32)]
_SCENE = 48  # pixels a side, of the photo as a whole
_REDRAWN = 24.0  # where a whole photo's colours move by this many levels, most of its old fine detail goes


def without_specks(shape: Tensor) -> Tensor:
    """A generator's mask [size, size, 1] in [-1, 1], less the faint patches and small pieces apart from its object."""
    regions = connected_components(shape[..., 0] > 0, reach=1)
    areas = instance_areas(regions)
    kept = tf.gather((areas > 0) & (areas * _SPECK >= tf.reduce_max(areas)), regions)
    return tf.where(dilate(tf.cast(kept, tf.float32)[..., None], 2) > 0, shape, -1.0)


class Editor:
    """Fills the old objects' hole, translates each in a frame of its own, and composites them from back to front.

    Without an `inpainter`, the old objects are only painted over. `settings` are the generators', as in a `Closure`.
    """

    def __init__(self, generators: Pair, inpainter: Inpainter | None, size: int, settings: object = None) -> None:
        self._generators, self._inpainter, self._size = generators, inpainter, size
        self._upscaler = shipped_upscaler()
        closure = Closure(settings, [generators, self._upscaler]) + (inpainter.closure if inpainter else PURE)
        self.networks, self.edit = closure.networks, InferenceFunction(self._edit, _SIGNATURE, closure)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        numbers, size = instance_ids(tf.nn.relu(objects)), image_size(photo)
        boxes, filled, kept = instance_boxes(objects, numbers), photo, objects < 0
        if self._inpainter:
            hole = self._inpainter.grow(with_shadows(photo, objects > 0, boxes))
            filled = self._inpainter.fill(photo, resize_nearest(hole & ~kept, size), kept)
        with tf.control_dependencies([filled]):  # side by side, filling and painting would take twice the memory
            order = tf.gather(numbers, tf.argsort(boxes[:, 3], stable=True))
        canvas, drawn = tf.foldl(
            lambda done, number: self._paint(done[0], done[1], photo, objects == number, kept, target),
            order,
            (filled, tf.zeros_like(kept)),
            parallel_iterations=1,
        )
        return canvas, resize_nearest(255 * tf.cast(drawn & ~kept, tf.uint8), size)

    def _paint(
        self, canvas: Tensor, drawn: Tensor, photo: Tensor, mask: Tensor, kept: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The picture so far, and the map of its new objects, with one more object."""
        on_map = Frame.around(mask)
        frame = on_map.scaled(image_size(mask), image_size(photo))
        colours, opacity, shade = self._layers(canvas, photo, on_map.mask(mask, self._size), frame, target)
        if self._inpainter:
            on_map = placed(on_map, mask, opacity)
            frame = on_map.scaled(image_size(mask), image_size(photo))

        lacks_detail = frame.side > self._size
        crisp = tf.cond(lacks_detail, lambda: self._enlarged(colours, frame.size), lambda: colours)
        smooth, alphas = LazyUpsample(crisp, frame.size), LazyUpsample(tf.concat([opacity, shade], -1), frame.size)
        detail = GrainTransfer(colours, photo, frame.start, frame.size, frame.turned(frame.view(photo, self._size)))
        near = dilate(tf.maximum(opacity, shade), 2)[..., 0] > 0

        def marks(first: Tensor, sides: Tensor) -> Tensor:
            free = ~sample_window(kept, first, sides, photo_size=image_size(photo))
            return free & sample_window(near, first - frame.start, sides, photo_size=frame.size)

        def painted(points: Points) -> tuple[Tensor, Tensor]:
            inside = points.moved(*tf.unstack(-frame.start))
            new = smooth.at(inside) + tf.cast(lacks_detail, tf.float32) * detail.at(inside)
            alpha, dark = tf.split(tf.clip_by_value(alphas.at(inside), 0, 1), 2, axis=1)
            both = alpha + (1 - alpha) * dark
            return tf.math.divide_no_nan(alpha * new, both), both

        start = tf.maximum(frame.start, 0)
        visible = tf.nn.relu(tf.minimum(frame.start + frame.size, image_size(photo)) - start)
        solid = crop_window(upsample_mask(opacity, on_map.size), -on_map.start, image_size(drawn))[..., 0]
        return repaint(canvas, start, visible, marks, painted), drawn | solid

    def _enlarged(self, colours: Tensor, size: Tensor) -> Tensor:
        """Towards `size`. Only the brightness is the upscaler's, so that a grey object stays grey."""
        chroma, grey = without_checkerboard(colours)
        finer = denormalize(self._upscaler(normalize(chroma + grey)[None])[0])
        size = tf.minimum(size, finer.shape[0])
        return resize_bicubic(chroma, size) + resize_bicubic(tf.reduce_mean(finer, axis=-1, keepdims=True), size)

    def _layers(
        self, canvas: Tensor, photo: Tensor, mask: Tensor, frame: Frame, target: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A new object's colours, its opacity and its shadow's, from the old one's `mask` in its `frame`.

        They have the photo's heading. The opacity runs past 0 and 1, so that an enlarged outline is still crisp.
        """
        view = frame.view(photo, self._size)
        inputs = normalize(view)[None], normalize(mask)[None]
        outputs = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        colours, shape = denormalize(frame.turned(outputs[0][0])), without_specks(frame.turned(outputs[1][0]))
        view, old, new = frame.turned(view), frame.turned(mask) / 255, (shape + 1) / 2

        whole = sample_window(photo, tf.zeros([2], tf.int32), image_size(photo), 4 * _SCENE)
        colours = harmonized(colours, new, view, old, tf.image.resize(whole, [_SCENE] * 2, "area"))
        enlargement = tf.cast(frame.side / self._size, tf.float32)
        soft = softness(colours, new, view, old) * tf.cast(enlargement >= 1, tf.float32)
        steepness = 0.8 * tf.sqrt(tf.maximum(enlargement, 1.0)) ** (1 - soft)
        colours, shape = (layer + soft * (blurred(layer) - layer) for layer in (colours, shape))
        shade = shadow(new, view, frame.turned(frame.view(canvas, self._size)), old) if self._inpainter else 0 * new
        return colours, 0.5 + steepness * shape, shade


class PhotoEditor:
    """The photo is stretched to the generator's size, and keeps its fine detail wherever that changes it little.

    A model that `reads_masks` redraws the whole photo. For any other, the objects only say where its work may show.
    """

    def __init__(self, generators: Pair, size: int, *, reads_masks: bool) -> None:
        self._generators, self._size, self._reads_masks = generators, size, reads_masks
        self.networks = [generators]
        self.edit = InferenceFunction(self._edit, _SIGNATURE)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        square, size = [self._size] * 2, image_size(photo)
        chosen, kept = (resize_nearest(marks, size)[..., None] for marks in (objects > 0, objects < 0))
        small = tf.clip_by_value(resize_bicubic(photo, square), 0, 255)
        inputs = (
            normalize(small)[None],
            2 * tf.image.resize(tf.cast(chosen, tf.uint8), square, antialias=True)[None] - 1,
        )
        colours, shape = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        redrawn = denormalize(colours[0])
        change = dilate(tf.reduce_mean(tf.abs(redrawn - small), axis=-1, keepdims=True), 1)
        unchanged = tf.image.resize(tf.exp(-tf.square(change / _REDRAWN)), size)
        image = LazyUpsample(redrawn, size).everywhere() + unchanged * (
            tf.cast(photo, tf.float32) - LazyUpsample(small, size).everywhere()
        )
        shows = tf.reduce_any(chosen) & ~kept if self._reads_masks else chosen
        mask = shows & (tf.image.resize(shape[0], size) > 0)
        return tf.where(shows, quantize(image), photo), 255 * tf.cast(mask[..., 0], tf.uint8)


def make_editor(config: TranslateConfig, generators: Pair, inpainter: Inpainter | None) -> Editor | PhotoEditor:
    if config.per_object:
        return Editor(generators, inpainter, config.size, config)
    return PhotoEditor(generators, config.size, reads_masks=config.has_masks)


def inpainter_for(config: TranslateConfig, source: str | Path | Inpainter | None = None) -> Inpainter | None:
    config.check_inpainter(source)
    return load_inpainter(source) if config.model == "objects" else None
