"""`full`: the masks that people drew."""

from collections.abc import Sequence

import numpy as np

from data_prep.geometry import Window
from data_prep.records import Instance
from instamask.masks.source import MaskSource


class HumanMasks(MaskSource):
    needs = "human masks"

    def covers(self, instances: Sequence[Instance]) -> bool:
        return bool(instances) and all(instance.outline for instance in instances)

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        assert instance.outline
        return instance.outline.draw(*photo.shape[:2]) == 1, np.s_[:, :]
