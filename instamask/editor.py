"""The one graph that edits a photo, for the command line, Python, evaluation and the SavedModel.

The source objects' hole is filled first. Then each object is translated in a frame of its own, and painted over the
filled photo, from the back of the scene to the front. The models of whole photos have a simpler graph of their own.
"""

import tensorflow as tf
from tensorflow import Tensor

from data_prep.images import MOST_NUMBERS
from editcore.detail import Detail, crisply_enlarged
from editcore.graphs import Graph
from editcore.inpaint.filler import Filler
from editcore.layers import signed, unsigned
from editcore.windows import (
    Enlargement,
    Points,
    blended,
    bounds,
    cut,
    enlarged,
    extent,
    grown,
    marked,
    number_regions,
    numbers_in,
    paste,
    resample,
)
from instamask.config import TranslateConfig
from instamask.frames import Frame
from instamask.networks import Pair

_GAP = 1  # parts of a mask this many 256ths of the photo from a common point are one object
_SPECK = 6  # a piece this many times smaller than the largest is a speck
_SIGNATURE = [
    tf.TensorSpec([None, None, 3], tf.uint8),
    tf.TensorSpec([None, None], tf.int32),
    tf.TensorSpec([], tf.int32),
]
_REDRAWN = 24.0  # where a whole photo's colours move by this many levels, most of its old fine detail goes


@tf.function(input_signature=[tf.TensorSpec([None, None], tf.uint8)], autograph=False)
def number_objects(mask: Tensor) -> Tensor:
    """An int32 object map from a uint8 mask.

    A mask with several values, none above 127, numbers its objects itself. Any other is cut at half its largest
    value, which drops a soft or JPEG mask's halo, and each connected region is an object.
    """
    levels = tf.cast(mask, tf.int32)
    peak = tf.reduce_max(levels)
    numbered = (peak <= MOST_NUMBERS) & (tf.size(numbers_in(levels)) > 1)
    return tf.cond(numbered, lambda: levels, lambda: number_regions(2 * levels > peak, _GAP))


def without_specks(shape: Tensor) -> Tensor:
    """A generator's mask, less the faint patches and small pieces that lie apart from its object."""
    regions = number_regions(shape[..., 0] > 0, reach=1)
    areas = tf.pad(tf.math.bincount(tf.reshape(regions, [-1]))[1:], [[1, 0]])
    kept = tf.gather((areas > 0) & (areas * _SPECK >= tf.reduce_max(areas)), regions)
    return tf.where(grown(tf.cast(kept, tf.float32)[..., None], 2) > 0, shape, -1.0)


class Editor:
    """Without a `filler`, the old objects are only painted over."""

    def __init__(self, generators: Pair, filler: Filler | None, size: int) -> None:
        self._generators, self._filler, self._size = generators, filler, size
        self.networks = [generators, *([filler.network] if filler else [])]
        self.edit = Graph(self._edit, _SIGNATURE)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """Turn each object of the map into one of class number `target`. Gives the photo and their 0/255 mask."""
        numbers = numbers_in(objects)
        feet = tf.map_fn(lambda number: bounds(objects == number)[1][0], numbers)
        filled = self._filler(photo, objects > 0) if self._filler else photo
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
        inputs = signed(frame.view(source, self._size))[None], signed(frame.mask(mask, self._size))[None]
        outputs = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        colours, shape = (frame.turned(output[0]) for output in outputs)

        size = tf.stack([frame.side] * 2)
        start = tf.maximum(frame.start, 0)
        visible = tf.minimum(frame.start + size, extent(photo)) - start
        enlargement = tf.cast(frame.side / self._size, tf.float32)
        steepness = 0.8 * tf.sqrt(tf.maximum(enlargement, 1.0))  # an enlarged outline is made crisp again
        cover = cut(enlarged(0.5 + steepness * without_specks(shape), size), start - frame.start, visible)
        window, offset = cut(canvas, start, visible), tf.unstack(start - frame.start)
        colours, lacks_detail = unsigned(colours), frame.side > self._size
        crisp = tf.cond(lacks_detail, lambda: crisply_enlarged(colours, size), lambda: colours)
        smooth, detail = Enlargement(crisp, size), Detail(colours, source)

        def painted(points: Points) -> Tensor:
            in_frame = points.moved(*offset)
            new = smooth.at(in_frame) + tf.cast(lacks_detail, tf.float32) * detail.at(in_frame)
            return blended(points.read(window), new, tf.minimum(points.read(cover), 1.0))

        points = Points.of(cover > 0)
        return paste(canvas, points.written(window, points.map(painted)), start), marked(drawn, cover > 0.5, start)


class PhotoEditor:
    """The photo is stretched to the generator's size, and keeps its fine detail wherever that changes it little.

    A model that `reads_masks` redraws the whole photo. For any other, the objects only say where its work may show.
    """

    def __init__(self, generators: Pair, size: int, *, reads_masks: bool) -> None:
        self._generators, self._size, self._reads_masks = generators, size, reads_masks
        self.networks = [generators]
        self.edit = Graph(self._edit, _SIGNATURE)

    def _edit(self, photo: Tensor, objects: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        square, size, chosen = [self._size] * 2, extent(photo), objects[..., None] > 0
        small = tf.clip_by_value(resample(photo, square), 0, 255)
        inputs = signed(small)[None], 2 * resample(tf.cast(chosen, tf.uint8), square, "bilinear")[None] - 1
        colours, shape = tf.switch_case(target, [lambda net=net: net(*inputs) for net in self._generators.of])
        redrawn = unsigned(colours[0])
        change = grown(tf.reduce_mean(tf.abs(redrawn - small), axis=-1, keepdims=True), 1)
        kept = tf.image.resize(tf.exp(-tf.square(change / _REDRAWN)), size)
        image = enlarged(redrawn, size) + kept * (tf.cast(photo, tf.float32) - enlarged(small, size))
        shows = tf.reduce_any(chosen) if self._reads_masks else chosen
        mask = shows & (tf.image.resize(shape[0], size) > 0)
        return tf.where(shows, tf.saturate_cast(tf.round(image), tf.uint8), photo), 255 * tf.cast(
            mask[..., 0], tf.uint8
        )


def make_editor(config: TranslateConfig, generators: Pair, filler: Filler | None) -> Editor | PhotoEditor:
    if config.per_object:
        return Editor(generators, filler, config.size)
    return PhotoEditor(generators, config.size, reads_masks=config.has_masks)


def filler_for(config: TranslateConfig) -> Filler | None:
    return Filler.load() if config.model == "objects" else None
