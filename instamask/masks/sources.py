"""Masks under each kind of supervision, behind one function: `mask_source`."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from tqdm import tqdm

from data_prep.images import read_photo
from data_prep.records import Instance, Record, in_hash_order
from editbase.cache import cached_image
from editbase.environment import load_tensorflow
from editbase.errors import Unannotated, UserError, unknown
from editbase.parallel import ordered_map
from editcore.run import Run
from editcore.segment.coseg import GROUP
from editcore.segment.coseg.config import SHIPPED_COSEG, CosegConfig
from editcore.segment.grabcut.config import SHIPPED_GRABCUT, GrabCutConfig
from instamask.masks import SUPERVISIONS
from instamask.masks.classic import classic_grabcut

if TYPE_CHECKING:
    from editcore.segment.coseg.inference import Cosegmenter
    from editcore.segment.grabcut.inference import DeepGrabCut

Masked = tuple[Record, np.ndarray, np.ndarray]
"""A record, its photo, and the instance map of one class: uint16, 0 on the background and a number on each object."""
_GRABCUT_METHOD = b"grabcut-2"  # part of the cache key: raise it when the same weights come to give other masks
_COSEG_METHOD = b"coseg-1"  # part of the cache key: raise it when the same weights come to give other masks


class MaskSource:
    name = ""
    """As a table's row."""
    needs = "labels"
    workers = 2
    """Photos that are masked at once."""

    def covers(self, record: Record, name: str) -> bool:
        """Whether a photo has enough annotation to make the masks of a class from."""
        return True

    def fit(self, records: Sequence[Record], name: str) -> None:
        """Learn a class from its photos, before any of its masks are asked for."""

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        """The instance map of one class in a dataset's photo."""
        raise NotImplementedError

    def usable(self, records: Sequence[Record], name: str) -> list[Record]:
        """Those of `records` that it `covers`. There must be some."""
        if not (usable := [record for record in records if self.covers(record, name)]):
            raise Unannotated(
                f"This supervision needs {self.needs}, and none of the {len(records)} photos of {name} has any."
            )
        return usable

    def of_records(self, records: Sequence[Record], name: str) -> Iterator[Masked]:
        """In order, with a progress bar."""

        def masked(record: Record) -> Masked:
            photo = read_photo(record.path).pixels
            return record, photo, self.of_record(photo, record, name)

        results = ordered_map(masked, records, self.workers, 2 * self.workers)
        yield from tqdm(results, f"Masking {name}", len(records), leave=False, unit="photo", disable=None)


class NoMasks(MaskSource):
    """`none`: every map is empty."""

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        return np.zeros(photo.shape[:2], np.uint16)


class FromAnnotations(MaskSource):
    """Subclasses give `segment`, for one annotated object. Costly ones name their `method`, and are cached under it."""

    needs = "boxes"

    @property
    def method(self) -> bytes | None:
        return None

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        """The boolean mask [*size] of the object in a box, which has that first point and size."""
        raise NotImplementedError

    def covers(self, record: Record, name: str) -> bool:
        return bool(record.objects(name))

    def instance_map(self, photo: np.ndarray, instances: Sequence[Instance]) -> np.ndarray:
        """n + 1 on `instances[n]`. Where two overlap, the smaller box wins."""
        load_tensorflow()
        from editcore.segment.boxes import boxes_to_instances

        def segment(index: Any, start: Any, size: Any) -> tuple[Any, Any]:
            return self._placed_mask(photo, instances[int(index)], start, size)

        boxes = np.array([instance.box for instance in instances], np.float32).reshape(-1, 4)
        return boxes_to_instances(boxes, photo.shape[:2], segment).numpy().astype(np.uint16)

    def of_record(self, photo: np.ndarray, record: Record, name: str) -> np.ndarray:
        instances = record.objects(name)
        if (method := self.method) is None:
            return self.instance_map(photo, instances)
        boxes = np.array([instance.box for instance in instances], float)
        return cached_image("masks", method, [photo, boxes], lambda: self.instance_map(photo, instances))

    def _placed_mask(self, photo: np.ndarray, instance: Instance, start: Any, size: Any) -> tuple[Any, Any]:
        """An object's mask, and that mask's first point in the photo."""
        return self.segment(photo, start, size), start


class HumanMasks(FromAnnotations):
    """`full`: the masks that people drew, which may reach past their boxes."""

    needs = "human masks"

    def covers(self, record: Record, name: str) -> bool:
        return record.has_masks(name)

    def _placed_mask(self, photo: np.ndarray, instance: Instance, start: Any, size: Any) -> tuple[Any, Any]:
        assert instance.segmentation
        return instance.segmentation.draw(*photo.shape[:2]) == 1, 0 * start


class BoxMasks(FromAnnotations):
    """`box`: the filled box. It works in a graph too."""

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        import tensorflow as tf

        return tf.fill(size, True)


class GrabCutMasks(FromAnnotations):
    """`grabcut`: Deep GrabCut inside each box. It works in a graph too."""

    def __init__(self, run: str | Path | None = None) -> None:
        self._weights = Run(run).exported(GrabCutConfig) if run else SHIPPED_GRABCUT

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        return self.grabcut(photo, start, size)

    @cached_property
    def method(self) -> bytes:
        return _GRABCUT_METHOD + hashlib.sha256(self._weights.read_bytes()).digest()

    @cached_property
    def grabcut(self) -> "DeepGrabCut":
        load_tensorflow()
        from editcore.segment.grabcut.inference import DeepGrabCut

        return DeepGrabCut(self._weights)


class ClassicGrabCutMasks(FromAnnotations):
    """`grabcut-classic`: OpenCV's GrabCut inside each box, on all cores."""

    workers = os.cpu_count() or 1

    @property
    def method(self) -> bytes:
        return f"grabcut-classic-1 {cv2.__version__}".encode()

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

        return cached_image("masks", self._method, [photo, prototype], objects)

    def save(self, path: Path) -> None:
        self.cosegmenter.save(path, self.cosegmenter.prototypes)

    @cached_property
    def cosegmenter(self) -> "Cosegmenter":
        load_tensorflow()
        from editcore.segment.coseg.inference import Cosegmenter

        return Cosegmenter(self._weights)

    @cached_property
    def _method(self) -> bytes:
        return _COSEG_METHOD + hashlib.sha256(self._weights.read_bytes()).digest()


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
