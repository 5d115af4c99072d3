"""OpenCV's GrabCut (Rother et al., 2004)."""

import cv2
import numpy as np

from data_prep.geometry import Window, longer_side, resize_area, scaled_size

_ROUNDS = 5
_LARGEST = 400  # a larger box is shrunk to this many pixels first
_FEWEST = 5  # pixels on either side of the box's edge, as each side's colours are a mixture of five


def classic_grabcut(photo: np.ndarray, box: Window) -> np.ndarray:
    """The boolean mask of a box's pixels. The background's colours come from as far as half its longer side around."""
    x0, y0, x1, y1 = box
    reach = int(longer_side(box)) // 2 + _FEWEST
    around = np.s_[max(y0 - reach, 0) : y1 + reach, max(x0 - reach, 0) : x1 + reach]
    labels = np.full(photo.shape[:2], cv2.GC_BGD, np.uint8)
    labels[y0:y1, x0:x1] = cv2.GC_PR_FGD
    window = resize_area(photo[around], *scaled_size(labels[around], min(_LARGEST / longer_side(box), 1)))
    cut = _cut(window, cv2.resize(labels[around], window.shape[1::-1], interpolation=cv2.INTER_NEAREST))
    labels[around] = cv2.resize(255 * cut, labels[around].shape[::-1])
    return labels[y0:y1, x0:x1] > 127


def _cut(window: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 on the object. A box that fills its photo takes the photo's rim for background; a tiny one stays whole."""
    whole = labels & 1
    if (labels == cv2.GC_BGD).sum() < _FEWEST:
        labels[[0, -1]] = labels[:, [0, -1]] = cv2.GC_PR_BGD
    if min((labels & 1).sum(), (1 - (labels & 1)).sum()) < _FEWEST:
        return whole
    cv2.setRNGSeed(0)  # of this thread alone
    cv2.grabCut(window, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), _ROUNDS, cv2.GC_INIT_WITH_MASK)
    return labels & 1
