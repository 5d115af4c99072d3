import numpy as np

from data_prep.geometry import bounding_box, iou
from data_prep.sampling import Draw
from editcore.inpaint.samples import HoleSampler, object_hole
from instamask.training.partners import in_common_poses
from instamask.training.samples import Cutout, Direction, PairSampler


def test_an_object_hole_has_its_silhouettes_shape_and_a_removals_size():
    post = np.full((200, 40), 255, np.uint8)
    for position in range(20):
        x0, y0, x1, y1 = bounding_box(object_hole(post, Draw(0, position), 256))
        assert 0.2 * 256 <= y1 - y0 <= 0.9 * 256
        assert y1 - y0 > 2 * (x1 - x0)


def test_object_holes_need_masks(demo):
    def holes(dataset, share):
        sampler = HoleSampler(dataset.select("train"), 64, share)
        return np.array([sampler(Draw(0, position))["hole"] for position in range(6)])

    np.testing.assert_array_equal(holes(demo.labels_only(), 1), holes(demo, 0))
    assert set(np.unique(holes(demo, 1))) == {0, 1}
    assert (holes(demo, 1) != holes(demo, 0)).any(axis=(1, 2)).all()


def test_distortion_moves_a_source_with_its_mask_and_leaves_the_partner():
    shape = np.pad(np.full((40, 16), 255, np.uint8), [(20, 12), (28, 28)])
    cutout = Cutout(np.dstack([shape] * 4), np.zeros((72, 72, 3), np.uint8), whole=True)
    directions = [Direction([cutout], [cutout], np.zeros(1, int))]
    plain, distorted = (PairSampler(directions, 64, strength)(Draw(0, 1)) for strength in (0, 2))
    image, mask = distorted["source"][0, ..., 0] > 100, distorted["source"][0, ..., 3] > 127
    assert iou(image, mask) > 0.95 > iou(plain["source"][0, ..., 3] > 127, mask) > 0.5
    partner = distorted["partner"][0, ..., 3] > 127
    x0, y0, x1, y1 = bounding_box(partner)
    assert partner[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].all()


def test_the_few_that_lie_down_are_no_exemplars():
    def cutout(shape):
        return Cutout(np.dstack([shape] * 4), np.zeros((72, 72, 3), np.uint8), whole=True)

    posts = [np.pad(np.full((60 - n, 12), 255, np.uint8), [(6 + n, 6), (30, 30)]) for n in range(20)]
    standing, lying = [cutout(post) for post in posts[:17]], [cutout(post.T) for post in posts[17:]]
    assert list(map(id, in_common_poses(lying + standing))) == list(map(id, standing))
    assert len(in_common_poses(lying + standing[:9])) == 12
