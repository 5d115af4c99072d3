"""Everyday class names as ImageNet-1k classes, to ask a classifier whether a translation worked."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from data_prep.classes import spelled_as

_CLASSES: dict[str, Sequence[int]] = {
    "airplane": (404, 895),
    "apple": (948,),
    "backpack": (414,),
    "banana": (954,),
    "bear": range(294, 298),
    "bench": (703,),
    "bicycle": (444, 671),
    "bird": (*range(7, 25), *range(80, 101), *range(127, 147)),
    "boat": (472, 554, 576, 625, 814, 914),
    "bottle": (440, 720, 737, 898, 907),
    "bowl": (659, 809),
    "broccoli": (937,),
    "bus": (654, 779, 874),
    "car": (436, 468, 511, 609, 627, 656, 661, 751, 817),
    "cat": range(281, 286),
    "cell phone": (487,),
    "chair": (423, 559, 765),
    "clock": (409, 530, 892),
    "couch": (831,),
    "cow": (345,),
    "cup": (504, 968),
    "dining table": (532,),
    "dog": range(151, 269),
    "elephant": (101, 385, 386),
    "hair drier": (589,),
    "horse": (339,),
    "hot dog": (934,),
    "keyboard": (508,),
    "laptop": (620, 681),
    "microwave": (651,),
    "motorcycle": (665, 670),
    "mouse": (673,),
    "orange": (950,),
    "parking meter": (704,),
    "pizza": (963,),
    "refrigerator": (760,),
    "remote": (761,),
    "sheep": (348, 349),
    "sink": (896,),
    "teddy bear": (850,),
    "tennis racket": (752,),
    "tie": (457, 906),
    "toaster": (859,),
    "toilet": (861,),
    "traffic light": (920,),
    "train": (466, 547, 565, 705, 820),
    "truck": (555, 569, 675, 717, 864, 867),
    "tv": (664, 851),
    "umbrella": (879,),
    "vase": (883,),
    "zebra": (340,),
}


def imagenet_classes(name: str) -> tuple[int, ...]:
    """The ImageNet indices that count as a COCO or VOC class. Empty where there are none, as for "giraffe"."""
    return tuple(_CLASSES.get(spelled_as(name, list(_CLASSES)) or "", ()))


def preference(logits: np.ndarray, target: str, source: str) -> float | None:
    """The share of images, given as [N, 1000] logits, that the classifier takes for `target`.

    The target's summed probability must exceed the source's, and that of each other ImageNet class.
    None when ImageNet lacks the target, or there are no images.
    """
    targets, sources = list(imagenet_classes(target)), list(imagenet_classes(source))
    if not targets or len(logits) == 0:
        return None
    probabilities = softmax(np.asarray(logits, np.float64), axis=1)
    best_other = np.delete(probabilities, targets, axis=1).max(axis=1)
    rival = np.maximum(best_other, probabilities[:, sources].sum(axis=1))
    return float(np.mean(probabilities[:, targets].sum(axis=1) > rival))
