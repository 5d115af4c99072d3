import numpy as np
import pytest

from data_prep.records import Instance
from instamask.evaluation.kid import Fidelity
from instamask.evaluation.protocol import ObjectCrop
from instamask.inference.translator import Translation


@pytest.mark.parametrize(
    ("boxes", "window", "large_enough"),
    [
        ([(0, 0, 9, 9), (100, 80, 140, 100)], (82, 52, 158, 128), True),
        ([(260, 0, 300, 20)], (224, 0, 300, 76), True),
        ([(50, 10, 250, 190)], (50, 0, 250, 200), True),
        ([(100, 100, 120, 120)], (91, 91, 129, 129), False),
    ],
    ids=["largest box", "slid inside", "at most the shorter side", "too small"],
)
def test_the_crop_rule(boxes, window, large_enough):
    crop = ObjectCrop.of(np.zeros((200, 300, 3)), [Instance("a", box) for box in boxes])
    assert (crop.window, crop.large_enough) == (window, large_enough)


def test_background_psnr_is_measured_outside_both_masks():
    photo = np.zeros((1, 7, 3), np.uint8)
    image = np.repeat(np.uint8([[[99], [99], [99], [51], [0], [0], [0]]]), 3, axis=2)
    source, new = np.uint8([[255, 255, 0, 0, 0, 0, 0]]), np.uint8([[0, 255, 255, 0, 0, 0, 0]])
    fidelity = Fidelity()
    fidelity.add(photo, Translation(image, new, source, image[..., 0] > 0, 1))
    assert fidelity.summary() == pytest.approx({"background_psnr": 20, "background_changed": 1 / 4, "mask_iou": 1 / 3})
