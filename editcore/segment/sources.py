"""The sources of training masks that both editors share: human masks, filled boxes and Deep GrabCut."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from data_prep.images import read_photo
from data_prep.records import Instance, Record
from editbase.cache import cached_image, file_digest, method_key
from editbase.environment import load_tensorflow
from editbase.errors import Unannotated
from editbase.parallel import ordered_map
from editcore.run import Run
from editcore.segment.boxhead.config import SHIPPED_BOX_HEAD
from editcore.segment.grabcut.config import SHIPPED_GRABCUT, GrabCutConfig

if TYPE_CHECKING:
    from editcore.nn.graphs import InferenceFunction
    from editcore.segment.grabcut.inference import DeepGrabCut
    from editcore.segment.stage import ObjectStage

Masked = tuple[Record, np.ndarray, np.ndarray]
"""A record, its photo, and the instance map of one class: uint16, 0 on the background and a number on each object."""
_FEW_PATCHES = 1 / 160  # of a photo's area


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

    @cached_property
    def stage(self) -> ObjectStage:
        load_tensorflow()
        from editcore.segment.stage import ObjectStage

        return ObjectStage()

    @cached_property
    def split(self) -> InferenceFunction:
        """See `split_instances`."""
        stage = self.stage
        from editcore.segment.split import splitter

        return splitter(stage)

    def split_ids(self, photo: np.ndarray, objects: np.ndarray, ids: Sequence[int], *, recut: bool) -> np.ndarray:
        """An instance map with those of `ids` that occur in it split into single objects, through the cache."""
        if not len(present := np.intersect1d(ids, objects).astype(np.int32)):
            return objects

        def split() -> np.ndarray:
            return self.split(photo, objects.astype(np.int32), present, np.bool_(recut)).numpy().astype(np.uint16)

        method = method_key(__name__, recut, *map(file_digest, (SHIPPED_BOX_HEAD, SHIPPED_GRABCUT)))
        return cached_image("masks", method, [photo, objects, present], split)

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


class FromAnnotations(MaskSource):
    """Subclasses give `segment`, for one annotated object. Costly ones name their `method`, and are cached under it."""

    needs = "boxes"
    splits_crowds = False
    """Whether a crowd's objects get ids of their own, after the annotations'."""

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
        crowds = [number for number, instance in enumerate(instances, start=1) if instance.crowd and self.splits_crowds]
        return self.split_ids(photo, self.of_instances(photo, instances), crowds, recut=self.needs == "boxes")

    def of_instances(self, photo: np.ndarray, instances: Sequence[Instance]) -> np.ndarray:
        """`instance_map`, through the cache."""
        if (method := self.method) is None:
            return self.instance_map(photo, instances)
        boxes = np.array([instance.box for instance in instances], float)
        return cached_image("masks", method, [photo, boxes], lambda: self.instance_map(photo, instances))

    def _placed_mask(self, photo: np.ndarray, instance: Instance, start: Any, size: Any) -> tuple[Any, Any]:
        """An object's mask, and that mask's first point in the photo."""
        return self.segment(photo, start, size), start


class HumanMasks(FromAnnotations):
    """`full`: the masks that people drew, which may reach past their boxes."""

    needs, splits_crowds = "human masks", True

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

    splits_crowds = True

    def __init__(self, run: str | Path | None = None) -> None:
        self._weights = Run(run).exported(GrabCutConfig) if run else SHIPPED_GRABCUT

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        return self.grabcut(photo, start, size)

    @cached_property
    def method(self) -> bytes:
        return method_key(__name__, type(self).__name__, file_digest(self._weights))

    @cached_property
    def grabcut(self) -> DeepGrabCut:
        load_tensorflow()
        from editcore.segment.grabcut.inference import DeepGrabCut

        return DeepGrabCut(self._weights)


class CoarseGrabCutMasks(GrabCutMasks):
    """To train on patches: Deep GrabCut at its smallest size, and the box of an object of a few patches."""

    def segment(self, photo: Any, start: Any, size: Any) -> Any:
        if np.prod(size) < _FEW_PATCHES * np.prod(photo.shape[:2]):
            return np.ones(size, bool)
        return self.grabcut(photo, start, size, enlargement=0)
