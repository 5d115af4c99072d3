"""`Remover`: the shipped model or a trained run, from Python."""

import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import keras
import numpy as np
from tensorflow import Tensor

from data_prep.classes import class_numbers, meant_by
from data_prep.images import require_rgb
from data_prep.records import Box
from editbase.errors import UserError
from editcore.checkpoint import load_variables, named_variables
from editcore.inpaint.inpainter import Inpainter, NetworkInpainter, load_inpainter
from editcore.nn.graphs import Closure, aligned_copy, use_full_float32
from editcore.run import Run
from editcore.segment.classes.config import SHIPPED_CLASSES
from editcore.segment.classes.search import ClassMaps, TiledSearch, shipped_search
from editcore.segment.objects import Keep, Object, Point, nothing_at
from editcore.segment.stage import ObjectStage
from objrm.config import RemoveConfig, model_config, require_classes
from objrm.inference.editor import Editor, SingleStageEditor
from objrm.inference.examples import example_search
from objrm.inference.scene import Choice, Removal, Scene
from objrm.inference.selection import Selection
from objrm.networks import make_backbone, make_inpaint_network, make_masker
from objrm.networks.paper import SingleStage

__all__ = ["Object", "Removal", "Remover", "Scene", "Selection"]
_SINGLE_STAGE = "This run has a single-stage generator, and so no in-painter to fill a mask or an object with."


class Remover:
    """Removes objects: by their class, by examples, at a point, in a box, or under a mask."""

    def __init__(self, config: RemoveConfig, editor: Editor | SingleStageEditor) -> None:
        self.config, self.editor, self.classes = config, editor, config.classes
        self._examples: dict[Path, TiledSearch] = {}

    @classmethod
    def load(
        cls,
        run: str | Path | None = None,
        *,
        checkpoint: str = "latest",
        inpainter: str | Path | Inpainter | None = None,
        objects: bool = True,
    ) -> Remover:
        """With no `run`, the shipped model of COCO's 80 classes. `checkpoint` is "latest" or "best".

        `inpainter` is a `--task inpaint` run, an ONNX file or an `Inpainter`, in place of the run's or the shipped one.
        Without `objects`, classes are cut out along their maps alone, as a run of the `paper` preset always does.
        """
        (config := model_config(run)).check_inpainter(inpainter)
        use_full_float32()
        weights = SHIPPED_CLASSES if run is None else Run(run).trained(checkpoint)

        def trained(name: str, network: keras.Layer) -> keras.Layer:
            load_variables(weights, named_variables(network, "" if run is None else f"{name}_average"))
            return network

        if config.stages == 1:
            generator = SingleStage(len(config.classes), config.inpainter.width)
            return cls(config, SingleStageEditor(config, trained("generator", generator)))
        if run and not inpainter and config.inpainter.training != "fixed":
            if config.has_painted(Run(run).step(checkpoint)):
                inpainter = NetworkInpainter(trained("inpainter", make_inpaint_network(config)))
            else:
                print(f"The in-painter of {run} has not trained yet, so the shipped one fills.", file=sys.stderr)
        return cls(config, make_editor(config, trained("masker", make_masker(config)), inpainter, objects=objects))

    def look(self, image: np.ndarray, *, threshold: float | None = None) -> Scene:
        """Search an RGB uint8 array once, to list its objects, point at them and try several removals."""
        require_rgb(image)
        scene = Scene(self, aligned_copy(image), threshold)  # the caller may go on to change its array
        if isinstance(self.editor, Editor):
            scene.search(self.editor.search)
        return scene

    def remove(
        self,
        image: np.ndarray,
        classes: Sequence[str] | str | None = None,
        *,
        like: str | Path | None = None,
        at: Sequence[Point] = (),
        boxes: Sequence[Box] = (),
        mask: np.ndarray | None = None,
        keep: Iterable[Keep] | str = (),
        threshold: float | None = None,
        grow: bool = True,
        allow_whole: bool = False,
        attached: bool = True,
        draw: bool = False,
    ) -> Removal:
        """Remove from an RGB uint8 array all that the first five options name. `Scene.select` explains the rest.

        `like` is a folder of example photos, each of `at` is (x, y), and each of `boxes` is (x0, y0, x1, y1).
        """
        if classes is None and mask is None and not (like or len(at) or len(boxes)):
            raise UserError("Say what to remove: with classes, like, at, boxes or a mask.")
        scene = Scene(self, image, threshold)
        chosen: list[Choice] = [classes] if isinstance(classes, str) else [*(() if classes is None else classes)]
        for point in at:
            if (one := scene.at(*point)) is None:
                raise nothing_at(point)
            chosen.append(one)
        chosen += [*map(scene.in_box, boxes), *([self.like(like)] if like else [])]
        return scene.remove(
            chosen, keep=keep, mask=mask, grow=grow, allow_whole=allow_whole, attached=attached, draw=draw
        )

    def like(self, examples: str | Path) -> TiledSearch:
        """What the photos in a folder have in common, to give to `Scene.remove`. It has the folder's name."""
        if (folder := Path(examples).resolve()) not in self._examples:
            self._examples[folder] = example_search(folder, self.stage)
        return self._examples[folder]

    def search_for(self, name: str) -> tuple[TiledSearch, str]:
        """The search that knows a class, and its spelling there. A name that a run lacks goes to the shipped model."""
        require_classes([name], self.config)
        search = self.two_stages.search if meant_by(name, self.classes) else self._shipped
        return search, meant_by(name, search.classes) or name

    def redraw(self, photo: Tensor, classes: Sequence[Choice]) -> Removal:
        """A single-stage run's edit."""
        if not isinstance(self.editor, SingleStageEditor) or not all(isinstance(name, str) for name in classes):
            raise UserError(_SINGLE_STAGE)
        chosen = np.isin(np.arange(len(self.classes)), class_numbers(map(str, classes), self.classes))
        everything, found = np.full(photo.shape[:2], 255, np.uint8), np.array(self.classes)[chosen].tolist()
        return Removal(self.editor.erase(photo, chosen).numpy(), everything, everything, tuple(found))

    @property
    def two_stages(self) -> Editor:
        if not isinstance(self.editor, Editor):
            raise UserError(_SINGLE_STAGE)
        return self.editor

    @property
    def pointing(self) -> TiledSearch:
        """The search whose box head answers clicks."""
        return self.two_stages.search if self.two_stages.search.stage else self._shipped

    @cached_property
    def stage(self) -> ObjectStage:
        return self.two_stages.search.stage or ObjectStage()

    @cached_property
    def _shipped(self) -> TiledSearch:
        return shipped_search(self.stage)


def make_editor(
    config: RemoveConfig, masker: keras.Layer, inpainter: str | Path | Inpainter | None = None, *, objects: bool = True
) -> Editor:
    stage = ObjectStage() if objects and config.backbone == "dino" else None
    return Editor(_class_search(config, masker, stage), load_inpainter(inpainter))


def _class_search(config: RemoveConfig, masker: keras.Layer, stage: ObjectStage | None) -> TiledSearch:
    def predict(image: Tensor, features: Tensor) -> Tensor:
        logits = masker(features, image)
        maps = masker.masks(logits, features) if config.supervision == "labels" else keras.ops.sigmoid(logits)
        return maps[..., : len(config.classes)]

    backbone = config.dino_block if config.backbone == "dino" else make_backbone(config, for_masks=True)
    return TiledSearch(ClassMaps(config.classes, predict, backbone, Closure(config, [masker])), config.search, stage)
