"""One version of a photo in memory, and the user's choices in it, put into the terms of the editors' Python API."""

import itertools
from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from data_prep.masks import draw_strokes
from editbase.errors import UserError
from editcore.segment.objects import Object, union_of
from editcore.serving.batch import Edited
from editweb.editors import Editors

if TYPE_CHECKING:
    from objrm import Scene, Selection

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_IDS = itertools.count(1)


class StaleError(UserError):
    """A request rests on a picture or an object that is no longer the current one."""


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Stroke(Model):
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1)
    width: float = Field(gt=0, le=10_000)
    erase: bool = False


class Choice(Model):
    objects: list[int] = []
    classes: list[str] = []
    keep: list[int | Literal["main"]] = []
    strokes: list[Stroke] = []
    attached: bool = True


class Picture:
    """Its pixels never change. Hold the editors' lock for all else."""

    def __init__(self, editors: Editors, pixels: np.ndarray, profile: bytes | None) -> None:
        self._editors, self.pixels, self.profile = editors, pixels, profile
        self._scene: Scene | None = None
        self._ids: dict[Object, int] = {}
        self._selected: tuple[Choice, Selection] | None = None

    @property
    def scene(self) -> Scene:
        if self._scene is None:
            self._scene = self._editors.remover.look(self.pixels)
            self.pixels = self._scene.image
        return self._scene

    def objects(self) -> list[Object]:
        """Those that were found, and those that were pointed at."""
        return list(dict.fromkeys([*self.scene.objects, *self._ids]))

    def id_of(self, one: Object) -> int:
        return self._ids.setdefault(one, self._ids.get(one) or next(_IDS))

    def object(self, number: int) -> Object:
        if (one := next((one for one, known in self._ids.items() if known == number), None)) is None:
            raise StaleError(f"The photo has no object {number} now: choose again.")
        return one

    def select(self, choice: Choice) -> Selection:
        if self._selected is None or self._selected[0] != choice:
            chosen: list[Any] = [*choice.classes, *map(self.object, choice.objects)]
            keep = [one if one == "main" else self.object(one) for one in choice.keep]
            options: dict[str, Any] = {"keep": keep, "attached": choice.attached, "allow_whole": True}
            self._selected = choice, self.scene.select(chosen, **self._strokes(choice), **options)
        return self._selected[1]

    def remove(self, choice: Choice) -> tuple[Picture, Edited]:
        removal = self.scene.fill(self.select(choice))
        after = Picture(self._editors, removal.image, self.profile)
        after._scene, self._selected = self.scene.after(removal), None
        after.pixels, left = after._scene.image, after._scene.objects
        after._ids = {one: number for one, number in self._ids.items() if one in left}
        return after, Edited(after.pixels, removal.mask > 0, {"label": f"Remove {_described(removal.objects)}"})

    def translate(self, choice: Choice, to: str) -> tuple[Picture, Edited]:
        translator, selection, strokes = self._editors.translator(to), self.select(choice), self._strokes(choice)
        strokes["protect"] = union_of(selection.kept, self.scene.size) | strokes.get("protect", False)
        result = translator.translate(self.pixels, to, objects=selection.objects, allow_whole=True, **strokes)
        label = f"Turn {_described(selection.objects)} into {to}"
        edit = Edited(result.image, result.changed, {"label": label}, result.mask > 0)
        return Picture(self._editors, result.image, self.profile), edit

    def _strokes(self, choice: Choice) -> dict[str, Any]:
        masks = draw_strokes(choice.strokes, self.scene.size) if choice.strokes else ()
        return {name: mask for name, mask in zip(("mask", "protect"), masks, strict=False) if mask.any()}


def _described(objects: tuple[Object, ...]) -> str:
    counts = Counter(one.label or "object" for one in objects)
    return ", ".join(name + f" × {count}" * (count > 1) for name, count in counts.items()) or "an area"
