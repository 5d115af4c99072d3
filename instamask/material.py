"""What the translator trains on: each class's framed objects, or its whole photos, with their masks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_prep.errors import UserError
from data_prep.geometry import resized
from data_prep.records import Instance, Record
from data_prep.sampling import Sampler
from data_prep.shelf import Shelf
from editcore.backbones import Dino
from editcore.inpaint.filler import Filler
from instamask.config import TranslateConfig
from instamask.cutouts import Cutter
from instamask.masks import MaskSource
from instamask.partners import assign_partners, exemplars
from instamask.samples import PHOTO_ROOM, Direction, PairSampler, PhotoSampler


class Material:
    """`add` both classes in the config's order, then `finish`. `facts` counts what was used and what was left out."""

    sampler: Sampler

    def __init__(self, config: TranslateConfig, masks: MaskSource, filler: Filler | None) -> None:
        self._config, self._masks, self.filler = config, masks, filler
        self._shelf = Shelf()
        self._cut = Cutter(config, filler, self._shelf) if config.per_object else self._whole
        self._pieces: list[Sequence[Any]] = []
        self.facts: dict[str, int] = {}

    def add(self, name: str, records: Sequence[Record], other_counts: dict[str, int]) -> None:
        pieces: list[Any] = []
        counts: Counter[str] = Counter()
        for record, photo, objects in self._masks.of_records(records, name):
            if self._config.has_masks and not objects.any():
                counts["photos left out for an empty mask"] += 1
                continue
            pieces += (found := self._cut(photo, objects, record.objects(name)))
            counts["photos trained on" if found else "photos left out for having only small objects or crowds"] += 1
        counts |= Counter(other_counts | {"objects": len(pieces) * self._config.per_object})
        summary = "; ".join(f"{count} {what}" for what, count in counts.items())
        if len(pieces) < 2:
            raise UserError(f"Too little of {name} is left to train on: {summary}.")
        print(f"{name}: {summary}", flush=True)
        self._pieces.append(pieces)
        self.facts |= {f"{name}: {what}": count for what, count in counts.items()}

    def finish(self) -> None:
        config = self._config
        if not config.per_object:
            self.sampler = PhotoSampler(self._pieces, config.size)
            return
        dino, directions = Dino([12], shared=True), []
        for to, name in enumerate(config.classes):
            sources, models = self._pieces[1 - to], exemplars(self._pieces[to], config.exemplar_share, dino)
            directions.append(Direction(sources, models, assign_partners(sources, models)))
            self.facts[f"{name}: exemplars"] = len(models)
        self.sampler = PairSampler(directions, config.size)

    def _whole(self, photo: np.ndarray, objects: np.ndarray, instances: Sequence[Instance]) -> list[Any]:
        side = round(PHOTO_ROOM * self._config.size)
        return [self._shelf.put(resized(np.dstack([photo, 255 * (objects > 0).astype(np.uint8)]), side, side))]
