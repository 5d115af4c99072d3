"""`box`: the filled box."""

import numpy as np

from data_prep.geometry import Window
from data_prep.records import Instance
from instamask.masks.source import FromAnnotations


class BoxMasks(FromAnnotations):
    def mask(self, photo: np.ndarray, instance: Instance, box: Window) -> tuple[np.ndarray, tuple[slice, slice]]:
        x0, y0, x1, y1 = box
        return np.ones((y1 - y0, x1 - x0), bool), np.s_[y0:y1, x0:x1]
