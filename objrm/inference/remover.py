"""`Remover`: the shipped model or a trained run, from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from data_prep.classes import class_numbers
from data_prep.images import require_rgb
from data_prep.masks import checked_mask
from editbase.errors import UserError
from editcore.checkpoint import load_variables, named_variables
from editcore.inpaint.inpainter import Inpainter, NetworkInpainter, load_inpainter
from editcore.run import Run
from objrm.config import SHIPPED, RemoveConfig, model_config
from objrm.inference.editor import Edit, Editor, SingleStageEditor
from objrm.inference.search import TiledSearch
from objrm.networks import make_backbone, make_inpaint_network, make_masker
from objrm.networks.paper import SingleStage


@dataclass(frozen=True)
class Removal:
    """All arrays are uint8, with the input's height and width."""

    image: np.ndarray
    """RGB."""
    mask: np.ndarray
    """255 wherever a pixel may have changed. Everywhere else, `image` is the input, bit for bit."""
    object_mask: np.ndarray
    """255 on the objects themselves, before the mask was dilated."""
    found: tuple[str, ...] = ()
    """Those of the classes asked for that were found."""

    @classmethod
    def of(cls, edit: Edit, found: Sequence[str] = ()) -> "Removal":
        return cls(edit.image.numpy(), edit.changed.numpy(), edit.objects.numpy(), tuple(found))


class Remover:
    """Removes every object of the classes that it was trained on, or whatever a mask covers."""

    def __init__(self, config: RemoveConfig, editor: Editor | SingleStageEditor) -> None:
        self.config, self.editor, self.classes = config, editor, config.classes

    @classmethod
    def load(
        cls,
        run: str | Path | None = None,
        *,
        checkpoint: str = "latest",
        inpainter: str | Path | Inpainter | None = None,
    ) -> "Remover":
        """With no `run`, the shipped model of Pascal's 20 classes. `checkpoint` is "latest" or "best".

        `inpainter` is a `--task inpaint` run or an `Inpainter`, in place of the run's own or the shipped one.
        """
        (config := model_config(run)).check_inpainter(inpainter)
        weights = SHIPPED if run is None else Run(run).trained(checkpoint)

        def trained(name: str, network: keras.Layer) -> keras.Layer:
            load_variables(weights, named_variables(network, "" if run is None else f"{name}_average"))
            return network

        if config.stages == 1:
            generator = SingleStage(len(config.classes), config.inpainter.width)
            return cls(config, SingleStageEditor(config, trained("generator", generator)))
        if not inpainter and config.inpainter.training != "fixed":
            inpainter = NetworkInpainter(trained("inpainter", make_inpaint_network(config)))
        search = TiledSearch(config, make_backbone(config, for_masks=True), trained("masker", make_masker(config)))
        return cls(config, Editor(search, load_inpainter(inpainter)))

    def remove(
        self,
        image: np.ndarray,
        classes: Sequence[str] | str | None = None,
        *,
        mask: np.ndarray | None = None,
        grow: bool = True,
        allow_whole: bool = False,
    ) -> Removal:
        """Remove from an RGB uint8 array either all objects of `classes`, or what `mask` covers.

        `mask` is dilated a little and feathered, so that no outline stays, unless `grow` is false.
        One that covers nearly the whole photo is refused, unless `allow_whole` is true.
        """
        if classes is not None and mask is None:
            return self.look(image).remove([classes] if isinstance(classes, str) else classes)
        if mask is None or classes is not None:
            raise UserError("Say what to remove with either classes or a mask.")
        require_rgb(image)
        editor, levels = self.two_stages, checked_mask(mask, image, allow_whole=allow_whole)
        return Removal.of((editor.fill if grow else editor.fill_exactly)(image, levels))

    @property
    def two_stages(self) -> Editor:
        if not isinstance(self.editor, Editor):
            raise UserError("This run has a single-stage generator, and so no in-painter to fill a mask with.")
        return self.editor

    def look(self, image: np.ndarray) -> "Scene":
        """Search a photo once, to try several removals on it."""
        require_rgb(image)
        return Scene(self, image)


class Scene:
    """A photo that has been searched. `found` names the classes in it."""

    def __init__(self, remover: Remover, image: np.ndarray) -> None:
        self._remover, self._image, self._predictions = remover, image, remover.editor.search(image)
        seen = self._predictions.probabilities.numpy().any(axis=(0, 1, 2))
        self.found = tuple(name for name, there in zip(remover.classes, seen, strict=True) if there)

    def remove(self, classes: Sequence[str]) -> Removal:
        known = self._remover.classes
        chosen = np.isin(np.arange(len(known)), class_numbers(classes, known))
        edit = self._remover.editor.erase(self._image, self._predictions, chosen)
        return Removal.of(edit, [name for name in self.found if chosen[known.index(name)]])
