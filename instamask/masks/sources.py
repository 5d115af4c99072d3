"""Masks under each kind of supervision, behind one function: `mask_source`."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from data_prep.records import Record, in_hash_order
from editbase.cache import cached_image, file_digest, method_key
from editbase.environment import load_tensorflow
from editbase.errors import UserError, unknown
from editcore.run import Run
from editcore.segment.coseg import GROUP
from editcore.segment.coseg.config import SHIPPED_COSEG, CosegConfig
from editcore.segment.sources import BoxMasks, FromAnnotations, GrabCutMasks, HumanMasks, MaskSource
from instamask.masks import SUPERVISIONS
from instamask.masks.classic import classic_grabcut

if TYPE_CHECKING:
    from editcore.segment.coseg.inference import Cosegmenter


class NoMasks(MaskSource):
    """`none`: every map is empty."""

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        return np.zeros(photo.shape[:2], np.uint16)


class ClassicGrabCutMasks(FromAnnotations):
    """`grabcut-classic`: OpenCV's GrabCut inside each box, on all cores."""

    workers = os.cpu_count() or 1

    @property
    def method(self) -> bytes:
        return method_key(__name__, "grabcut-classic")

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        (top, left), (height, width) = np.asarray([start, size]).tolist()
        return classic_grabcut(photo, (left, top, left + width, top + height))


class CosegMasks(MaskSource):
    """`coseg`: what the photos of a class have in common. It reads labels alone.

    A prototype is computed from `group` photos, or from all with 0. With 1, each photo has a partner.
    """

    def __init__(self, weights: Path = SHIPPED_COSEG, group: int = GROUP) -> None:
        self._weights, self._group = weights, group
        self._partners: dict[tuple[str, Path], Path] = {}

    def fit(self, records: Sequence[Record], name: str) -> None:
        """Train photos come first. In pairs, the class is still learned from a group too, for photos that are new."""
        order = [record.path for record in sorted(in_hash_order(records), key=lambda record: record.split != "train")]
        self.cosegmenter.prototypes[name] = self.cosegmenter.prototype(
            order[: {0: None, 1: GROUP}.get(self._group, self._group)]
        )
        if self._group == 1:
            self._partners |= {(name, photo): order[place - 1] for place, photo in enumerate(order)}

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        partner = self._partners.get((name, record.path))
        prototype = self.cosegmenter.prototype([partner]) if partner else self.cosegmenter.prototypes[name]

        def objects() -> np.ndarray:
            return self.cosegmenter.segment(photo, prototype).numpy().astype(np.uint16)

        found = cached_image("masks", self._method, [photo, prototype], objects)
        return self.split_ids(photo, found, range(1, found.max() + 1), recut=True) if self.finds_objects else found

    @property
    def finds_objects(self) -> bool:
        """Whether the object stage follows. The paper's network is left as it is."""
        return self.cosegmenter.config.network == "direction"

    def save(self, path: Path) -> None:
        self.cosegmenter.save(path, self.cosegmenter.prototypes)

    @cached_property
    def cosegmenter(self) -> Cosegmenter:
        load_tensorflow()
        from editcore.segment.coseg.inference import Cosegmenter

        return Cosegmenter(self._weights)

    @cached_property
    def _method(self) -> bytes:
        return method_key(__name__, file_digest(self._weights))


_UNTRAINED = {"full": HumanMasks, "grabcut-classic": ClassicGrabCutMasks, "box": BoxMasks, "none": NoMasks}


def mask_source(supervision: str, mask_run: str | Path | None = None, group: int = GROUP) -> MaskSource:
    """`mask_run` is a `grabcut` or `coseg` run, for the shipped weights' place. No network is loaded until needed."""
    if supervision not in SUPERVISIONS:
        raise unknown("supervision", supervision, SUPERVISIONS)
    if mask_run and supervision in _UNTRAINED:
        raise UserError(f"--mask-run goes with the supervision grabcut or coseg, not {supervision}.")
    source: MaskSource
    if supervision == "coseg":
        source = CosegMasks(Run(mask_run).exported(CosegConfig) if mask_run else SHIPPED_COSEG, group)
    else:
        source = GrabCutMasks(mask_run) if supervision == "grabcut" else _UNTRAINED[supervision]()
    source.name = supervision + (f", {Path(mask_run).name}" if mask_run else "")
    source.name += f", group {group}" if supervision == "coseg" and group != GROUP else ""
    return source
