"""`Translator`: a trained run, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from data_prep.errors import UserError
from data_prep.geometry import area, pixel_window
from data_prep.images import checked_mask, require_rgb
from data_prep.records import Box, Instance
from editcore.inpaint.filler import Filler
from editcore.run import Run
from editcore.weights import load_variables, named_variables, read_notes
from instamask.config import TranslateConfig
from instamask.editor import Editor
from instamask.masks import MaskSource, mask_source
from instamask.networks import generator_pair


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

    def __init__(self, config: TranslateConfig, editor: Editor, step: int, mask_run: str | Path | None = None) -> None:
        self.config, self.editor, self.step, self._mask_run = config, editor, step, mask_run

    @classmethod
    def load(cls, run: str | Path, *, checkpoint: str = "best", mask_run: str | Path | None = None) -> "Translator":
        """`checkpoint` is "best" or "latest". `mask_run` is a `--task grabcut` run that turns boxes into masks."""
        config, weights = Run(run).config(TranslateConfig), Run(run).trained(checkpoint)
        generators = generator_pair(config.generator)
        load_variables(weights, named_variables(generators, "generators_average"))
        return cls(config, Editor(generators, Filler.load(), config.size), int(read_notes(weights)["step"]), mask_run)

    def translate(
        self, image: np.ndarray, to: str, *, boxes: Sequence[Box] | None = None, mask: np.ndarray | None = None
    ) -> Translation:
        """Replace the objects in `boxes`, each (x0, y0, x1, y1) in pixels, or in `mask`, by ones of class `to`."""
        self.config.class_number(to)
        require_rgb(image)
        if boxes is not None and mask is None:
            instances = [Instance("", _checked(box, *image.shape[:2])) for box in boxes]
            return self.translate_objects(image, to, self._box_masks.object_map(image, instances))
        if mask is None or boxes is not None:
            raise UserError("Say where the objects are with either boxes or a mask.")
        objects = self.editor.number_objects(checked_mask(mask, image))
        return self.translate_objects(image, to, objects.numpy())

    def translate_objects(self, image: np.ndarray, to: str, objects: np.ndarray) -> Translation:
        """`objects` is an integer map: 0 on the background, and a number of its own on each object."""
        target = np.int32(self.config.class_number(to))
        edited, mask = (part.numpy() for part in self.editor.edit(image, objects.astype(np.int32), target))
        source = objects > 0
        changed = (edited != image).any(axis=-1) | source | (mask > 0)
        return Translation(edited, mask, source.astype(np.uint8) * 255, changed, len(np.unique(objects[source])))

    @cached_property
    def _box_masks(self) -> MaskSource:
        """Boxes are treated as in training. A run that learned from human masks gets Deep GrabCut's."""
        supervision = "grabcut" if self._mask_run or self.config.supervision == "full" else self.config.supervision
        return mask_source(supervision, self._mask_run or self.config.mask_run)


def _checked(box: Box, height: int, width: int) -> Box:
    if np.shape(box) != (4,) or not np.isfinite(box).all() or box[2] <= box[0] or box[3] <= box[1]:
        raise UserError(f"A box is (x0, y0, x1, y1) with x0 < x1 and y0 < y1, not {box}.")
    if not area(pixel_window(box, height, width)):
        raise UserError(f"The box {tuple(box)} lies outside the photo, which is {width} wide and {height} high.")
    return box
