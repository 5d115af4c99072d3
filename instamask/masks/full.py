"""`full`: the masks that people drew."""

import numpy as np

from data_prep.geometry import Window
from data_prep.records import Instance, Record
from instamask.masks.source import FromAnnotations


class HumanMasks(FromAnnotations):
    needs = "human masks"

    def covers(self, record: Record, name: str) -> bool:
        return record.has_masks(name)

    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        assert instance.outline
        return instance.outline.draw(*photo.shape[:2]) == 1, np.s_[:, :]
