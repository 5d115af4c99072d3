"""`coseg`: what the photos of a class have in common. It reads labels alone."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_prep.cache import cached_image
from data_prep.environment import load_tensorflow
from data_prep.records import Record, shuffled
from instamask.masks.source import MaskSource
from instamask.supervision import GROUP

if TYPE_CHECKING:
    from instamask.coseg.finder import Finder

SHIPPED = Path(__file__).parent.parent / "weights" / "coseg.safetensors"
_METHOD = b"coseg-1"  # part of the cache key: raise it when the same weights come to give other masks


class CosegMasks(MaskSource):
    """A class is learned from `group` of its photos, or from all with 0. With 1, each photo has a partner."""

    def __init__(self, weights: Path = SHIPPED, group: int = GROUP) -> None:
        self._weights, self._group = weights, group
        self._partners: dict[tuple[str, Path], Path] = {}

    def study(self, records: Sequence[Record], name: str) -> None:
        """Train photos come first. In pairs, the class is still learned from a group too, for photos that are new."""
        order = [record.path for record in sorted(shuffled(records), key=lambda record: record.split != "train")]
        self.finder.concepts[name] = self.finder.concept(order[: {0: None, 1: GROUP}.get(self._group, self._group)])
        if self._group == 1:
            self._partners |= {(name, photo): order[place - 1] for place, photo in enumerate(order)}

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        partner = self._partners.get((name, record.path))
        concept = self.finder.concept([partner]) if partner else self.finder.concepts[name]

        def objects() -> np.ndarray:
            return self.finder.outline(photo, concept).numpy().astype(np.uint16)

        return cached_image("masks", self._method, [photo, concept], objects)

    def save(self, path: Path) -> None:
        self.finder.save(path, self.finder.concepts)

    @cached_property
    def finder(self) -> "Finder":
        load_tensorflow()
        from instamask.coseg.finder import Finder

        return Finder(self._weights)

    @cached_property
    def _method(self) -> bytes:
        return _METHOD + hashlib.sha256(self._weights.read_bytes()).digest()
