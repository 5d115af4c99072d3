"""`Scene`: one photo and the objects in it, to choose from and to remove."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import area
from data_prep.images import require_rgb
from data_prep.masks import checked_mask
from data_prep.records import Box
from data_prep.thresholds import foreground
from editbase.errors import UserError
from editcore.segment.objects import Keep, Object, matching, nothing_to_keep, preview, shared_area, union_of
from editcore.segment.picking import CutObject, Picker
from editcore.segment.stage import MASKS, draw_masks
from objrm.inference.editor import SingleStageEditor
from objrm.inference.search import Findings, TiledSearch

if TYPE_CHECKING:
    from objrm.inference.remover import Remover

Choice = str | Object | TiledSearch
"""A class's name, an object, or what `Remover.like` gave."""
_Classes = dict[TiledSearch, list[str]]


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

    def __init__(self, remover: "Remover", image: np.ndarray, threshold: float | None = None) -> None:
        require_rgb(image)
        if threshold is not None and not 0 < threshold <= 1:
            raise UserError(f"The threshold is a score above 0 and up to 1, not {threshold}.")
        self._remover, self._image, self._threshold = remover, image, threshold
        self._size: tuple[int, int] = image.shape[:2]
        self._searched: dict[TiledSearch, Searched] = {}

    @property
    def objects(self) -> list[Object]:
        """Those of the remover's classes, the surest first."""
        return sorted(self.search(self._remover.two_stages.search).objects, key=lambda one: -one.score)

    @property
    def found(self) -> tuple[str, ...]:
        """The remover's classes that the photo shows."""
        if isinstance(editor := self._remover.editor, SingleStageEditor):
            return self._remover.classes
        return tuple(name for name in editor.search.classes if self._shows(editor.search, name))

    def at(self, x: float, y: float) -> Object | None:
        """The object at a point, of a known class or not."""
        searched = self.search(self._remover.pointing)
        return self._picker.at((x, y), searched.findings.patches, searched.objects)

    def in_box(self, box: Box) -> Object:
        """The object in a box (x0, y0, x1, y1), of a known class or not."""
        return self._picker.in_box(box, self.search(self._remover.pointing).objects)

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
        """Remove `classes`, which may also hold objects, and what `mask` covers, but nothing that `keep` means.

        `mask` is dilated a little, so that no outline stays, unless `grow` is false. One that covers nearly the whole
        photo needs `allow_whole`. Shadows and what people carry or ride go too, unless `attached` is false.
        With `draw`, nothing is filled: the image shows what would go, numbered.
        """
        choices = [classes] if isinstance(classes, Choice) else list(classes)
        keeps = [keep] if isinstance(keep, str | Object) else list(keep)
        if isinstance(self._remover.editor, SingleStageEditor) and mask is None and not keeps and not draw:
            return self._remover.redraw(self._photo, choices)
        editor, named = self._remover.two_stages, self._classes(choices)
        marked = None if mask is None else foreground(checked_mask(mask, self._image, allow_whole=allow_whole))

        objects = self._objects(choices, named)
        rest, rest_hole = self._leftovers(named, objects)
        kept = self._kept(keeps, objects, [one for one in (marked, rest) if one is not None])
        if rest is not None and rest_hole is not None:  # what the maps add to a kept object is kept
            for one in kept:
                rest[one.region] = rest_hole[one.region] = False
        objects = [one for one in objects if one not in kept]
        things = [one for one in self._things_of(objects) if attached and one not in objects + kept]

        shape, hole = np.zeros(self._size, bool), np.zeros(self._size, bool)
        if objects or rest is not None:
            boxes, logits = _stacked(objects + things, looser=True)
            hole = editor.hole(self._photo, boxes, logits, rest_hole, shadows=attached).numpy()
            shape = draw_masks(*_stacked(objects), self._size).numpy()
            shape |= rest is not None and rest
        if marked is not None:
            hole |= np.asarray(editor.grow(marked)) if grow else marked
            shape = np.logical_or(marked, shape, out=marked)
        kept += self._neighbours(objects, kept, shape, hole)
        for one in kept:
            shape[one.region] &= ~one.crop()
            hole[one.region] &= ~one.crop()

        if draw:
            image = preview(self._image, hole, objects + things, kept)
        else:
            image = editor.filled(self._image, hole, union_of(kept, self._size) if kept else None)
        found = tuple(name for search, names in named.items() for name in names if self._shows(search, name))
        return Removal(image, _levels(hole), _levels(shape), found, tuple(objects), tuple(things), tuple(kept))

    def search(self, search: TiledSearch) -> Searched:
        """What a search finds in the photo."""
        if search not in self._searched:
            findings, threshold = search.find(self._photo), self._threshold or search.settings.threshold
            every = self._picker.found(findings.detections, search.classes) if search.stage else []
            owners = {one: every[n] for one, n in zip(every, findings.owners.numpy(), strict=True) if n >= 0}
            objects = [one for one in every if one.score >= threshold]
            self._searched[search] = Searched(findings, objects, owners, threshold)
        return self._searched[search]

    @cached_property
    def _photo(self) -> Tensor:
        return tf.constant(self._image)

    @property
    def _picker(self) -> Picker:
        return Picker(self._remover.stage, self._photo)

    def _shows(self, search: TiledSearch, name: str) -> bool:
        findings, objects, _, threshold = self.search(search)
        if any(one.label == name for one in objects):
            return True
        chosen = np.isin(search.classes, [name])
        if not findings.patches.probabilities.numpy()[..., chosen].any():
            return False
        return bool(search.unexplained(findings, chosen, threshold, self._size, None).numpy().any())

    def _classes(self, choices: Sequence[Choice]) -> _Classes:
        """The classes that were chosen, as the searches that know them spell them."""
        classes: _Classes = {}
        for choice in choices:
            if isinstance(choice, str):
                search, meant = self._remover.search_for(choice)
                classes[search] = [name for name in search.classes if name in (meant, *classes.get(search, ()))]
            elif isinstance(choice, TiledSearch):
                classes[choice] = list(choice.classes)
            elif not isinstance(choice, CutObject) or choice.photo_size != self._size:
                raise UserError(f"{choice!r} is neither a class's name nor an object of this photo.")
        return classes

    def _objects(self, choices: Sequence[Choice], classes: _Classes) -> list[CutObject]:
        named = [one for search, names in classes.items() for one in self.search(search).objects if one.label in names]
        pointed = [choice for choice in choices if isinstance(choice, CutObject)]
        return list(dict.fromkeys([*pointed, *sorted(named, key=lambda one: -area(one.box))]))

    def _leftovers(
        self, classes: _Classes, objects: Sequence[CutObject]
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """What the classes' maps are sure of and no object explains, and its hole."""
        masks = []
        for search, names in classes.items():
            findings, _, _, threshold = self.search(search)
            chosen = np.isin(search.classes, names)
            maps = search.unexplained(findings, chosen, threshold, self._size, _stacked(objects, looser=True))
            if maps.numpy().any():
                masks.append([mask.numpy() for mask in search.cut_along(findings, maps, self._size)])
        rest, hole = (reduce(np.logical_or, part) for part in zip(*masks, strict=True)) if masks else (None, None)
        return rest, hole

    def _things_of(self, objects: Sequence[Object]) -> list[CutObject]:
        """What they carry or ride. The object in a user's box stands for the one that was found there."""
        pairs = (pair for searched in self._searched.values() for pair in searched.owners.items())
        return [thing for thing, owner in pairs if any(one.is_like(owner) for one in objects)]

    def _kept(self, keeps: Sequence[Keep], objects: Sequence[Object], areas: Sequence[np.ndarray]) -> list[Object]:
        """What `keeps` mean, with their things. Each must bear on the edit, or a slip would remove the very subject."""
        kept: list[Object] = []
        for keep in keeps:
            found = matching(keep, objects, self._size) or self._kept_beside(keep, objects, areas)
            if not found and (objects or areas or not isinstance(keep, str)):
                raise nothing_to_keep(keep)
            kept += [*found, *(one for one in objects if any(one.is_like(it) or one.is_part_of(it) for it in found))]
        return list(dict.fromkeys([*kept, *self._things_of(kept)]))

    def _kept_beside(self, keep: Keep, objects: Sequence[Object], areas: Sequence[np.ndarray]) -> list[Object]:
        """Where no chosen object is: a thing of one, which stands for its owner, or an object that the edit touches."""
        if carried := matching(keep, self._things_of(objects), self._size):
            return [one for one in objects if set(carried).intersection(self._things_of([one]))]
        found = matching(keep, self.search(self._remover.pointing).objects, self._size)
        if not found and not isinstance(keep, str | Object):
            found = [one] if (one := self.at(*keep) if len(keep) == 2 else self.in_box(keep)) else []

        def touched(one: Object) -> bool:
            beside = any(shared_area(one.box, other.box) and area(one.box) < 2 * area(other.box) for other in objects)
            return (beside and one.label is not None) or any(mask[one.region][one.crop()].any() for mask in areas)

        return list(filter(touched, found))

    def _neighbours(
        self, objects: Sequence[Object], kept: Sequence[Object], shape: np.ndarray, hole: np.ndarray
    ) -> list[Object]:
        """The others of their classes that the hole reaches. They were not chosen, so they stay whole too."""
        labels = {one.label for one in objects}
        others = (one for searched in self._searched.values() for one in searched.objects if one.label in labels)
        near = (one for one in others if one not in (*objects, *kept) and hole[one.region].any())
        return [one for one in near if 2 * np.count_nonzero(shape[one.region] & one.crop()) < one.crop().sum()]


def _stacked(objects: Sequence[CutObject], *, looser: bool = False) -> tuple[Tensor, Tensor]:
    """Their boxes and their logits."""
    boxes, logits = [one.box for one in objects], [one.logits()[looser] for one in objects]
    return np.array(boxes, np.float32).reshape(-1, 4), np.array(logits, np.float32).reshape(-1, *MASKS.shape[1:])


def _levels(mask: np.ndarray) -> np.ndarray:
    """In place."""
    return np.multiply(levels := mask.view(np.uint8), 255, out=levels)
