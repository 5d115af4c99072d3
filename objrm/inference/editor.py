"""The steps that remove objects, for the command line, Python, evaluation and the SavedModel.

They run eagerly, where each is traced when it is first needed, and inside the SavedModel's graph. Photos are uint8
[height, width, 3], and masks boolean [height, width].
"""

import keras
import tensorflow as tf
from tensorflow import Tensor

from editcore.imageops.crops import image_size
from editcore.imageops.pixels import denormalize, normalize, quantize
from editcore.imageops.resize import resize_bicubic
from editcore.inpaint.inpainter import Inpainter
from editcore.nn.graphs import LEVELS, MASK, PHOTO, PURE, InferenceFunction
from editcore.segment.classes.search import TiledSearch
from editcore.segment.shadows import with_shadows
from editcore.segment.stage import BOXES, draw_masks, hole_boxes
from objrm.config import RemoveConfig


class Editor:
    def __init__(self, search: TiledSearch, inpainter: Inpainter) -> None:
        self.search, self.inpainter = search, inpainter
        self.networks = (search.closure + inpainter.closure).networks
        self.grow = InferenceFunction(inpainter.grow, [MASK], inpainter.closure)
        self.fill = InferenceFunction(inpainter.fill, [PHOTO, LEVELS, MASK], inpainter.closure)
        self._with_shadows = InferenceFunction(with_shadows, [PHOTO, MASK, BOXES], PURE)

    def hole(self, photo: Tensor, boxes: Tensor, logits: Tensor, leftovers: Tensor | None, *, shadows: bool) -> Tensor:
        """What to fill, for objects with these `boxes` and holes' `logits`, and for the `leftovers` of class maps."""
        mask = draw_masks(hole_boxes(boxes, image_size(photo)), logits, image_size(photo))
        mask = self._with_shadows(photo, mask, boxes) if shadows else mask
        if leftovers is None:
            return self.grow(mask)
        return self.grow(mask | leftovers) if self.search.settings.rim else self.grow(mask) | leftovers


class SingleStageEditor:
    """Figure 1b's generator sees every class everywhere, and changes everything. Its change is enlarged to fit."""

    def __init__(self, config: RemoveConfig, generator: keras.Layer) -> None:
        self._generator, self._size, self.networks = generator, config.inpainter.size, [generator]
        self.erase = InferenceFunction(self._erase, [PHOTO, tf.TensorSpec([len(config.classes)], tf.bool)])

    def _erase(self, photo: Tensor, chosen: Tensor) -> Tensor:
        small = resize_bicubic(photo, [self._size] * 2)
        redrawn = self._generator(normalize(small)[None], tf.cast(chosen, tf.float32)[None])[0]
        return quantize(tf.cast(photo, tf.float32) + resize_bicubic(denormalize(redrawn) - small, image_size(photo)))
