"""From what the user chose and wants kept, to the pixels that go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from data_prep.geometry import area
from editcore.nn.graphs import shared_tensor, taken_array
from editcore.segment.classes.search import TiledSearch
from editcore.segment.objects import Keep, Object, is_mostly_in, matching, nothing_to_keep, shared_area
from editcore.segment.picking import CutObject
from editcore.segment.stage import MASKS, draw_masks

if TYPE_CHECKING:
    from objrm.inference.scene import Scene

Classes = dict[TiledSearch, list[str]]
"""Names as the searches that know them spell them."""


@dataclass(frozen=True)
class Selection:
    """What a removal would do. `Removal` explains the fields."""

    mask: np.ndarray
    object_mask: np.ndarray
    found: tuple[str, ...]
    objects: tuple[Object, ...]
    attached: tuple[Object, ...]
    kept: tuple[Object, ...]


def select(
    scene: Scene,
    pointed: Sequence[CutObject],
    classes: Classes,
    keeps: Sequence[Keep],
    marked: np.ndarray | None,
    *,
    grow: bool,
    attached: bool,
) -> Selection:
    """`marked` is the user's boolean mask, which is used up."""
    named = [one for search, names in classes.items() for one in scene.search(search).objects if one.label in names]
    objects = list(dict.fromkeys([*pointed, *sorted(named, key=lambda one: -area(one.box))]))
    leftovers = _leftovers(scene, classes, objects)
    kept = _kept(scene, keeps, objects, [*leftovers[:1], *([] if marked is None else [marked])])
    for one in kept:  # what the maps add to a kept object is kept
        for mask in leftovers:
            mask[one.region] = False
    objects = [one for one in objects if one not in kept]
    things = [one for one in scene.things_of(objects) if attached and one not in objects + kept]

    editor = scene.remover.two_stages
    if objects or leftovers:
        rest = shared_tensor(leftovers.pop()) if leftovers else None
        hole = taken_array(editor.hole(scene.photo, *_stacked(objects + things, holes=True), rest, shadows=attached))
        shape = taken_array(draw_masks(*_stacked(objects), scene.size))
        shape |= bool(leftovers) and leftovers.pop()
    else:
        shape, hole = np.zeros(scene.size, bool), np.zeros(scene.size, bool)
    if marked is not None:
        hole |= np.asarray(editor.grow(marked)) if grow else marked
        shape = np.logical_or(marked, shape, out=marked)
    kept += _neighbours(scene, objects, kept, shape, hole)
    for one in kept:
        shape[one.region] &= ~one.crop()
        hole[one.region] &= ~one.crop()
    found = tuple(name for search, names in classes.items() for name in names if scene.shows(search, name))
    return Selection(_levels(hole), _levels(shape), found, tuple(objects), tuple(things), tuple(kept))


def _leftovers(scene: Scene, classes: Classes, objects: Sequence[CutObject]) -> list[np.ndarray]:
    """What the classes' maps are sure of and no object explains, and its hole; or nothing."""
    masks = []
    for search, names in classes.items():
        findings, _, _, threshold = scene.search(search)
        chosen = np.isin(search.classes, names)
        maps = search.unexplained(findings, chosen, threshold, scene.size, _stacked(objects, holes=True))
        if maps.numpy().any():
            masks.append([taken_array(mask) for mask in search.cut_along(findings, maps, scene.size)])
    return [reduce(np.logical_or, part) for part in zip(*masks, strict=True)]


def _kept(scene: Scene, keeps: Sequence[Keep], objects: Sequence[Object], areas: list[np.ndarray]) -> list[Object]:
    """What `keeps` mean, with their things. Each must bear on the edit, or a slip would remove the very subject."""
    kept: list[Object] = []
    for keep in keeps:
        found = matching(keep, objects, scene.size) or _kept_beside(scene, keep, objects, areas)
        if not found and (objects or areas or not isinstance(keep, str)):
            raise nothing_to_keep(keep)
        kept += [*found, *(one for one in objects if any(one.is_like(it) or one.is_part_of(it) for it in found))]
    return list(dict.fromkeys([*kept, *scene.things_of(kept)]))


def _kept_beside(scene: Scene, keep: Keep, objects: Sequence[Object], areas: list[np.ndarray]) -> list[Object]:
    """Where no chosen object is: a thing of one, which stands for its owner, or an object that the edit touches."""
    if carried := matching(keep, scene.things_of(objects), scene.size):
        return [one for one in objects if set(carried).intersection(scene.things_of([one]))]
    found = matching(keep, scene.search(scene.remover.pointing).objects, scene.size)
    if not found and not isinstance(keep, str | Object):
        found = [one] if (one := scene.at(*keep) if len(keep) == 2 else scene.in_box(keep)) else []

    def touched(one: Object) -> bool:
        beside = any(shared_area(one.box, other.box) and area(one.box) < 2 * area(other.box) for other in objects)
        return (beside and one.label is not None) or any(mask[one.region][one.crop()].any() for mask in areas)

    return list(filter(touched, found))


def _neighbours(
    scene: Scene, objects: Sequence[Object], kept: Sequence[Object], shape: np.ndarray, hole: np.ndarray
) -> list[Object]:
    """The others of their classes that the hole reaches. They were not chosen, so they stay whole too."""
    labels = {one.label for one in objects}
    others = (one for searched in scene.searched.values() for one in searched.objects if one.label in labels)
    near = (one for one in others if one not in (*objects, *kept) and hole[one.region].any())
    return [one for one in near if not is_mostly_in(one, shape)]


def _stacked(objects: Sequence[CutObject], *, holes: bool = False) -> tuple[Tensor, Tensor]:
    """Their boxes, and their own logits or their holes'."""
    boxes, logits = [one.box for one in objects], [one.logits()[holes] for one in objects]
    arrays = np.array(boxes, np.float32).reshape(-1, 4), np.array(logits, np.float32).reshape(-1, *MASKS.shape[1:])
    return tf.constant(arrays[0]), tf.constant(arrays[1])


def _levels(mask: np.ndarray) -> np.ndarray:
    """In place."""
    return np.multiply(levels := mask.view(np.uint8), 255, out=levels)
