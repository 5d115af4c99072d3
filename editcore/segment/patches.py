"""Which object each of a backbone's patches lies on: the targets of the box head, and of a remover that has masks."""

from collections.abc import Sequence

import cv2
import numpy as np
from tqdm import tqdm

from data_prep.images import read_photo
from data_prep.records import Instance, Record
from editbase.parallel import ordered_map
from editbase.store import DiskArrayStore
from editcore.segment.sources import FromAnnotations

_SAMPLES = 4  # along a patch's side
_SIZE_POWER = -0.6


class PatchMasks:
    """The masks of each photo's objects, on a grid of `side` patches a side. They are made once, and wait on disk."""

    def __init__(self, records: Sequence[Record], source: FromAnnotations, side: int) -> None:
        self._side, store = side, DiskArrayStore()
        self.instances: list[list[Instance]] = []
        """Of each photo: those that `source` can mask."""
        for record in records:
            self.instances.append([one for one in record.instances if source.covers(record, one.name)])

        def small_map(number: int) -> np.ndarray:
            instances = source.of_instances(read_photo(records[number].path).pixels, self.instances[number])
            return cv2.resize(instances, (_SAMPLES * side,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)

        maps = ordered_map(small_map, range(len(records)), source.workers, 2 * source.workers)
        self._maps = [store.put(one) for one in tqdm(maps, "Masking", len(records), unit="photo", mininterval=1)]

    def shares(self, number: int) -> np.ndarray:
        """Float32 [side, side, objects]: how much of each patch each of a photo's `instances` covers."""
        side, ids = self._side, len(self.instances[number]) + 1
        patch = np.arange(_SAMPLES * side) // _SAMPLES
        keys = (patch[:, None] * side + patch) * ids + np.asarray(self._maps[number])
        counts = np.bincount(keys.ravel(), minlength=side * side * ids).reshape(side, side, ids)
        return counts[..., 1:].astype(np.float32) / _SAMPLES**2


def size_weights(shares: np.ndarray) -> np.ndarray:
    """For each object of `shares`, a weight for its patches, so that large objects do not drown out small ones."""
    return np.maximum(shares.sum(axis=(0, 1)), 1) ** np.float32(_SIZE_POWER)
