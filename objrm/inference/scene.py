"""`Scene`: one photo and the objects in it, to choose from and to remove."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from data_prep.images import require_rgb
from data_prep.masks import checked_mask
from data_prep.records import Box
from data_prep.thresholds import foreground
from editbase.errors import UserError
from editcore.inpaint.inpainter import NOTHING
from editcore.nn.graphs import aligned_copy, shared_tensor, taken_array
from editcore.segment.classes.search import Findings, TiledSearch
from editcore.segment.objects import Keep, Object, is_mostly_in, preview, union_of
from editcore.segment.picking import CutObject, Picker
from objrm.inference.editor import SingleStageEditor
from objrm.inference.selection import Classes, Selection, select

if TYPE_CHECKING:
    from objrm.inference.remover import Remover

Choice = str | Object | TiledSearch
"""A class's name, an object, or what `Remover.like` gave."""


@dataclass(frozen=True)
class Removal:
    """All arrays are uint8, with the input's height and width."""

    image: np.ndarray
    """RGB."""
    mask: np.ndarray
    """255 wherever a pixel may have changed. Everywhere else, `image` is the input, bit for bit."""
    object_mask: np.ndarray
    """255 on the objects themselves: without the hole's rim, their shadows, and what they carry or ride."""
    found: tuple[str, ...] = ()
    """Those of the classes asked for that were found."""
    objects: tuple[Object, ...] = ()
    """Those that were removed."""
    attached: tuple[Object, ...] = ()
    """What they carried or rode, which went with them."""
    kept: tuple[Object, ...] = ()


class Searched(NamedTuple):
    findings: Findings
    objects: list[CutObject]
    """Those that reach the threshold."""
    owners: dict[CutObject, CutObject]
    """Of each thing that is carried or ridden."""
    threshold: float


class Scene:
    """A photo is searched when that is first needed, and only once. `threshold` is the score that an object needs."""

    def __init__(self, remover: Remover, image: np.ndarray, threshold: float | None = None) -> None:
        require_rgb(image)
        if threshold is not None and not 0 < threshold <= 1:
            raise UserError(f"The threshold is a score above 0 and up to 1, not {threshold}.")
        self.remover, self.image, self._threshold = remover, image, threshold
        self.photo, self.size = shared_tensor(image), (image.shape[0], image.shape[1])
        self.searched: dict[TiledSearch, Searched] = {}

    @property
    def objects(self) -> list[Object]:
        """Those of the remover's classes, the surest first."""
        return sorted(self.search(self.remover.two_stages.search).objects, key=lambda one: -one.score)

    @property
    def found(self) -> tuple[str, ...]:
        """The remover's classes that the photo shows."""
        if isinstance(editor := self.remover.editor, SingleStageEditor):
            return self.remover.classes
        return tuple(name for name in editor.search.classes if self.shows(editor.search, name))

    def at(self, x: float, y: float) -> Object | None:
        """The object at a point, of a known class or not."""
        searched = self.search(self.remover.pointing)
        return self._picker.at((x, y), searched.findings.patches, searched.objects)

    def in_box(self, box: Box) -> Object:
        """The object in a box (x0, y0, x1, y1), of a known class or not."""
        return self._picker.in_box(box, self.search(self.remover.pointing).objects)

    def remove(
        self,
        classes: Choice | Iterable[Choice] = (),
        *,
        keep: Iterable[Keep] | str | Object = (),
        mask: np.ndarray | None = None,
        grow: bool = True,
        allow_whole: bool = False,
        attached: bool = True,
        draw: bool = False,
    ) -> Removal:
        """`select`, and then `fill`. With `draw`, nothing is filled: the image shows what would go, numbered."""
        choices, keeps = _listed(classes, Choice), _listed(keep, str | Object)
        if isinstance(self.remover.editor, SingleStageEditor) and mask is None and not keeps and not draw:
            return self.remover.redraw(self.photo, choices)
        chosen = self.select(choices, keep=keeps, mask=mask, grow=grow, allow_whole=allow_whole, attached=attached)
        if not draw:
            return self.fill(chosen)
        picture = preview(self.image, chosen.mask > 0, chosen.objects + chosen.attached, chosen.kept)
        return Removal(picture, **vars(chosen))

    def select(
        self,
        classes: Choice | Iterable[Choice] = (),
        *,
        keep: Iterable[Keep] | str | Object = (),
        mask: np.ndarray | None = None,
        protect: np.ndarray | None = None,
        grow: bool = True,
        allow_whole: bool = False,
        attached: bool = True,
    ) -> Selection:
        """`classes`, which may also hold objects, and what `mask` covers, less what `keep` means or `protect` covers.

        `mask` is dilated a little, so that no outline stays, unless `grow` is false. One that covers nearly the whole
        photo needs `allow_whole`. Shadows and what people carry or ride go too, unless `attached` is false.
        """
        choices, keeps = _listed(classes, Choice), _listed(keep, str | Object)
        marked = None if mask is None else foreground(checked_mask(mask, self.image, allow_whole=allow_whole))
        pointed = [choice for choice in choices if isinstance(choice, CutObject)]
        selection = select(self, pointed, self._classes(choices), keeps, marked, grow=grow, attached=attached)
        if protect is not None:
            spared = foreground(checked_mask(protect, self.image, allow_whole=True))
            selection.mask[spared] = selection.object_mask[spared] = 0
        return selection

    def fill(self, selection: Selection) -> Removal:
        """Remove what `select` gave."""
        if not selection.mask.any():
            return Removal(self.image.copy(), **vars(selection))
        kept = shared_tensor(union_of(selection.kept, self.size)) if selection.kept else NOTHING
        filled = self.remover.two_stages.fill(self.photo, shared_tensor(selection.mask), kept)
        return Removal(taken_array(filled, self.image), **vars(selection))

    def after(self, removal: Removal) -> Scene:
        """The scene of a removal's image, with the objects that are left. That saves searching it."""
        scene, gone = Scene(self.remover, aligned_copy(removal.image), self._threshold), removal.mask
        for search, (findings, objects, owners, threshold) in self.searched.items():
            left = [one for one in objects if not is_mostly_in(one, gone)]
            owned = {thing: owner for thing, owner in owners.items() if not is_mostly_in(thing, gone)}
            scene.searched[search] = Searched(search.without(findings, gone), left, owned, threshold)
        return scene

    def search(self, search: TiledSearch) -> Searched:
        """What a search finds in the photo."""
        if search not in self.searched:
            findings, threshold = search.find(self.photo), self._threshold or search.settings.threshold
            every = self._picker.found(findings.detections, search.classes) if search.stage else []
            owners = {one: every[n] for one, n in zip(every, findings.owners.numpy(), strict=True) if n >= 0}
            objects = [one for one in every if one.score >= threshold]
            self.searched[search] = Searched(findings, objects, owners, threshold)
        return self.searched[search]

    def shows(self, search: TiledSearch, name: str) -> bool:
        findings, objects, _, threshold = self.search(search)
        if any(one.label == name for one in objects):
            return True
        chosen = np.isin(search.classes, [name])
        if not findings.patches.probabilities.numpy()[..., chosen].any():
            return False
        return bool(search.unexplained(findings, chosen, threshold, self.size, None).numpy().any())

    def things_of(self, objects: Sequence[Object]) -> list[CutObject]:
        """What they carry or ride. The object in a user's box stands for the one that was found there."""
        pairs = (pair for searched in self.searched.values() for pair in searched.owners.items())
        return [thing for thing, owner in pairs if any(one.is_like(owner) for one in objects)]

    @property
    def _picker(self) -> Picker:
        return Picker(self.remover.stage, self.photo)

    def _classes(self, choices: Sequence[Choice]) -> Classes:
        classes: Classes = {}
        for choice in choices:
            if isinstance(choice, str):
                search, meant = self.remover.search_for(choice)
                classes[search] = [name for name in search.classes if name in (meant, *classes.get(search, ()))]
            elif isinstance(choice, TiledSearch):
                classes[choice] = list(choice.classes)
            elif not isinstance(choice, CutObject) or choice.photo_size != self.size:
                raise UserError(f"{choice!r} is neither a class's name nor an object of this photo.")
        return classes


def _listed(given: Any, single: Any) -> list[Any]:
    return [given] if isinstance(given, single) else list(given)
