"""`Translator`: a trained run, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import pixel_windows
from data_prep.images import require_rgb
from data_prep.masks import checked_mask
from data_prep.records import Box, Instance
from editbase.errors import UserError
from editcore.checkpoint import load_variables, named_variables
from editcore.imageops.crops import image_size
from editcore.inpaint.inpainter import Inpainter
from editcore.run import Run
from editcore.segment.sources import BoxMasks, FromAnnotations, GrabCutMasks
from instamask.config import TranslateConfig
from instamask.inference.editor import Editor, PhotoEditor, inpainter_for, make_editor, mask_to_instances
from instamask.masks.sources import CosegMasks
from instamask.networks.generators import generator_pair


@dataclass(frozen=True)
class Translation:
    """All arrays have the input's height and width."""

    image: np.ndarray
    """RGB uint8."""
    mask: np.ndarray
    """uint8, 255 on the new objects."""
    source_mask: np.ndarray
    """uint8, 255 on the objects that were replaced."""
    changed: np.ndarray
    """Boolean. Everywhere else, `image` is the input, bit for bit."""
    objects: int
    """How many objects were replaced."""


class Translator:
    """Turns objects of either of a run's two classes into the other."""

    def __init__(self, run: Run, editor: Editor | PhotoEditor, step: int, mask_run: str | Path | None = None) -> None:
        self.config, self.editor, self.step = run.config(TranslateConfig), editor, step
        self._run, self._mask_run = run, mask_run

    @classmethod
    def load(
        cls,
        run: str | Path,
        *,
        checkpoint: str = "best",
        mask_run: str | Path | None = None,
        inpainter: str | Path | Inpainter | None = None,
    ) -> "Translator":
        """`checkpoint` is "best" or "latest". `mask_run` is a `--task grabcut` run that turns boxes into masks.

        `inpainter` is a `--task inpaint` run or an `Inpainter`, to fill the old objects' holes with.
        """
        config, weights = Run(run).config(TranslateConfig), Run(run).trained(checkpoint)
        generators = generator_pair(config)
        load_variables(weights, named_variables(generators, "generators_average"))
        editor = make_editor(config, generators, inpainter_for(config, inpainter))
        return cls(Run(run), editor, Run(run).step(checkpoint), mask_run)

    def translate(
        self,
        image: np.ndarray,
        to: str,
        *,
        boxes: Sequence[Box] | None = None,
        mask: np.ndarray | None = None,
        allow_whole: bool = False,
    ) -> Translation:
        """Replace objects by ones of class `to`: those in `boxes`, each (x0, y0, x1, y1) in pixels, or in `mask`.

        With neither, it finds the objects of its other class.
        A mask that covers nearly the whole photo is refused, unless `allow_whole` is true.
        """
        target = self.config.class_number(to)
        require_rgb(image)
        if boxes is not None and mask is not None:
            raise UserError("Say where the objects are with either boxes or a mask, not both.")
        if boxes is not None:
            objects = self.box_masks.instance_map(image, [Instance("", _checked(b, *image.shape[:2])) for b in boxes])
        elif mask is not None:
            levels = checked_mask(mask, image, allow_whole=allow_whole, ids=True)
            objects = mask_to_instances(levels).numpy() if levels.dtype == np.uint8 else levels
        else:
            objects = self.find(image, 1 - target).numpy()
        return self.translate_objects(image, to, objects)

    def find(self, photo: Tensor, number: Tensor) -> Tensor:
        """A class's instance map, eagerly or in a graph. To a model without masks, the whole photo is one object."""
        if not self.config.has_masks:
            return tf.ones(image_size(photo), tf.int32)
        cosegmenter = self.coseg.cosegmenter
        prototypes = np.stack([cosegmenter.prototypes[name] for name in self.config.classes])
        return cosegmenter.search(photo, tf.gather(prototypes, number), tf.gather(prototypes, 1 - number))

    def translate_objects(self, image: np.ndarray, to: str, objects: np.ndarray) -> Translation:
        """`objects` is an instance map [height, width]: 0 on the background, and an id of its own on each object."""
        target = np.int32(self.config.class_number(to))
        edited, mask = (part.numpy() for part in self.editor.edit(image, np.asarray(objects, np.int32), target))
        source, same = objects > 0, cv2.inRange(cv2.absdiff(edited, image), (0, 0, 0), (0, 0, 0)) > 0
        count = int(np.count_nonzero(np.bincount(objects[source])))
        return Translation(edited, mask, source.astype(np.uint8) * 255, ~same | source | (mask > 0), count)

    @cached_property
    def coseg(self) -> CosegMasks:
        """Cosegmentation, with both classes' prototypes from training."""
        return CosegMasks(self._run.finder_file)

    @cached_property
    def box_masks(self) -> FromAnnotations:
        """Boxes are filled for a run that knows only such masks, or none. For any other, Deep GrabCut refines them."""
        if self._mask_run or self.config.supervision == "grabcut":
            return GrabCutMasks(self._mask_run or self.config.mask_run)
        return BoxMasks() if self.config.supervision in ("box", "none") else GrabCutMasks()


def _checked(box: Box, height: int, width: int) -> Box:
    if np.shape(box) != (4,) or not np.isfinite(box).all() or box[2] <= box[0] or box[3] <= box[1]:
        raise UserError(f"A box is (x0, y0, x1, y1) with x0 < x1 and y0 < y1, not {box}.")
    if not pixel_windows(np.array(box, float), np.array([height, width])).any():
        raise UserError(f"The box {tuple(box)} lies outside the photo, which is {width} wide and {height} high.")
    return box
