"""`Translator`: a trained run, from Python."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tensorflow import Tensor

from data_prep.images import require_rgb
from data_prep.masks import checked_mask
from data_prep.photo import strips
from data_prep.records import Box
from data_prep.thresholds import foreground
from editcore.checkpoint import load_variables, named_variables
from editcore.imageops.crops import image_size
from editcore.imageops.resize import resize_nearest
from editcore.inpaint.inpainter import Inpainter
from editcore.nn.graphs import shared_tensor, taken_array, use_full_float32
from editcore.run import Run
from editcore.segment.objects import (
    Keep,
    Object,
    Point,
    checked_box,
    checked_point,
    matching,
    nothing_at,
    nothing_to_keep,
    preview,
)
from instamask.config import TranslateConfig
from instamask.inference.editor import Editor, PhotoEditor, inpainter_for, make_editor
from instamask.inference.finder import Finder, joined, objects_in, working_copy
from instamask.networks.generators import generator_pair
from instamask.shipped import run_for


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
    replaced: tuple[Object, ...] = ()
    kept: tuple[Object, ...] = ()
    left: tuple[Object, ...] = ()
    """Close-ups that it found by itself and left, as a whole animal would look wrong in their place."""


class Translator:
    """Turns objects of either of a run's two classes into the other."""

    def __init__(self, run: Run, editor: Editor | PhotoEditor, step: int, mask_run: str | Path | None = None) -> None:
        self.config, self.editor, self.step = run.config(TranslateConfig), editor, step
        self.finder = Finder(run, mask_run)

    @classmethod
    def load(
        cls,
        run: str | Path | None = None,
        *,
        to: str = "sheep",
        checkpoint: str = "best",
        mask_run: str | Path | None = None,
        inpainter: str | Path | Inpainter | None = None,
    ) -> Translator:
        """With no `run`, the shipped translator that knows the class `to`. `checkpoint` is "best" or "latest".

        `mask_run` is a `--task grabcut` run that turns boxes into masks. `inpainter` is a `--task inpaint` run, an ONNX
        file or an `Inpainter`, to fill the old objects' holes with.
        """
        run = run_for(to).folder if run is None else run
        config, weights = Run(run).config(TranslateConfig), Run(run).trained(checkpoint)
        use_full_float32()
        generators = generator_pair(config)
        load_variables(weights, named_variables(generators, "generators_average"))
        editor = make_editor(config, generators, inpainter_for(config, inpainter))
        return cls(Run(run), editor, Run(run).step(checkpoint), mask_run)

    def translate(
        self,
        image: np.ndarray,
        to: str,
        *,
        at: Sequence[Point] | None = None,
        boxes: Sequence[Box] | None = None,
        mask: np.ndarray | None = None,
        objects: Sequence[Object] | None = None,
        keep: Iterable[Keep] | str = (),
        protect: np.ndarray | None = None,
        allow_whole: bool = False,
        draw: bool = False,
    ) -> Translation:
        """Replace objects by ones of class `to`: those `at` points (x, y), in `boxes` (x0, y0, x1, y1) and in `mask`.

        `objects` of a remover's scene count too. With none of these, it finds the objects of its other class. It spares
        what the mask `protect` covers, and what `keep` means: "main" for the largest, or the one at a point or in a
        box. A mask that covers nearly the whole photo needs `allow_whole`. With `draw`, nothing is replaced: the image
        shows what would be, numbered.
        """
        source = 1 - self.config.class_number(to)
        require_rgb(image)
        photo, size, maps = shared_tensor(image), image.shape[:2], []
        copy = working_copy(photo)
        if mask is not None:
            maps.append(self.finder.in_mask(copy, checked_mask(mask, image, allow_whole=allow_whole, ids=True)).numpy())
        if boxes is not None:
            corners = np.array([checked_box(box, *size) for box in boxes], np.float32).reshape(-1, 4)
            maps.append(self.finder.in_boxes(copy, corners, size).numpy())
        if at is not None:
            maps += [np.zeros(copy.shape[:2], np.int32), *(self._clicked(copy, point, size) for point in at)]
        if objects is not None:
            maps += [np.zeros(copy.shape[:2], np.int32), *(_on_copy(one.mask, copy) for one in objects)]
        instances = joined(maps or [self.finder.of_class(copy, source).numpy()])

        ids, kept = objects_in(instances, self.config.classes[source], size), list[Object]()
        for one in [keep] if isinstance(keep, str) else keep:
            if not (found := matching(one, list(ids), size)) and (ids or not isinstance(one, str)):
                raise nothing_to_keep(one)
            kept += [other for other in ids if other not in kept and any(map(other.is_like, found))]
        close_ups = np.unique(() if maps else instances[np.asarray(self.finder.without_close_ups(instances)) < 0])
        left = [one for one in ids if ids[one] in close_ups and one not in kept]
        replaced = [one for one in ids if one not in kept + left]
        instances = np.where(np.isin(instances, [ids[one] for one in kept + left]), np.int32(-1), instances)
        if protect is not None:
            instances[_on_copy(foreground(checked_mask(protect, image, allow_whole=True)), copy)] = -1
        if draw:
            hole = resize_nearest(instances > 0, size).numpy()
            levels = 255 * hole.astype(np.uint8)
            result = Translation(preview(image, hole, replaced, kept + left), 0 * levels, levels, hole, len(replaced))
        else:
            result = self._edit(image, copy, to, instances)
        return replace(result, replaced=tuple(replaced), kept=tuple(kept), left=tuple(left))

    def translate_objects(self, image: np.ndarray, to: str, objects: np.ndarray) -> Translation:
        """`objects` is an instance map: 0 on the background, an id on each object, and -1 on what must stay."""
        copy = working_copy(shared_tensor(image))
        return self._edit(image, copy, to, resize_nearest(np.asarray(objects, np.int32), image_size(copy)).numpy())

    def _edit(self, image: np.ndarray, copy: Tensor, to: str, instances: np.ndarray) -> Translation:
        target, objects = (
            np.int32(self.config.class_number(to)),
            np.asarray(self.finder.with_occluders(copy, instances)),
        )
        edited, mask = (taken_array(part, image) for part in self.editor.edit(shared_tensor(image), objects, target))
        source = taken_array(resize_nearest(255 * (objects > 0).astype(np.uint8), image.shape[:2]))
        changed = np.logical_or(source, mask)
        for rows in strips(*changed.shape):
            changed[rows] |= cv2.transform(cv2.absdiff(edited[rows], image[rows]), np.ones((1, 3))) > 0
        count = len(np.unique(objects[objects > 0]))
        return Translation(edited, mask, source, changed, count)

    def _clicked(self, copy: Tensor, point: Point, size: tuple[int, int]) -> np.ndarray:
        x, y = checked_point(point, *size)
        if (one := self.finder.at(copy, (x * copy.shape[1] / size[1], y * copy.shape[0] / size[0]))) is None:
            raise nothing_at(point)
        return one.mask // 255


def _on_copy(mask: np.ndarray, copy: Tensor) -> np.ndarray:
    """Boolean, at the working copy's size."""
    return resize_nearest(shared_tensor(mask), image_size(copy)).numpy() > 0
