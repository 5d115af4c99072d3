import numpy as np
import pytest
import tensorflow as tf

from data_prep.images import read_photo
from data_prep.readers import read_dataset
from editcore.run import Run
from editcore.segment.coseg.config import CosegConfig
from editcore.segment.coseg.networks import PrototypeNetwork, whitening_statistics
from editcore.training.loop import Trainer
from instamask.evaluation.mask_iou import evaluate_masks
from instamask.masks.sources import mask_source


def test_the_statistics_are_the_mean_and_the_ridged_inverse_covariance():
    patches = np.random.default_rng(0).normal(1, 2, (3, 20, 20, 384))
    mean, precision = whitening_statistics(iter(patches), ridge=0.3)
    covariance = np.cov(patches.reshape(-1, 384).T, bias=True)
    np.testing.assert_allclose(mean, patches.mean(axis=(0, 1, 2)), atol=1e-4)
    np.testing.assert_allclose(
        precision @ (covariance + 0.3 * covariance.trace() / 384 * np.eye(384)), np.eye(384), atol=1e-3
    )


@pytest.fixture
def group(tmp_path):
    """Features of 20 photos that all have the same scenery, and the same thing in their middles."""
    rng = np.random.default_rng(0)
    thing, scenery = rng.normal(size=(2, 384))
    middle = np.pad(np.ones((2, 2), bool), 3)
    files = [tmp_path / f"{number}.npy" for number in range(20)]
    for file in files:
        np.save(file, np.where(middle[..., None], thing, 0.5 * scenery) + rng.normal(0, 0.2, (8, 8, 384)))
    return files, middle


def test_the_rounds_drop_the_scenery_that_a_class_comes_with(group):
    files, middle = group

    def scores(rounds):
        network = PrototypeNetwork(CosegConfig(rounds=rounds))
        return network.scores(np.load(files[0])[None], tf.constant(network.prototype(files)[None])).numpy()[0, ..., 0]

    assert scores(0)[~middle].mean() > 0.4
    assert [scores(3)[part].mean() for part in (middle, ~middle)] == pytest.approx([1, 0], abs=0.1)


def test_the_work_is_linear_in_the_photos(group, monkeypatch):
    network, reads, load = PrototypeNetwork(CosegConfig(rounds=1)), [], np.load
    monkeypatch.setattr(np, "load", lambda file: reads.append(file) or load(file))
    counts = []
    for copies in (8, 16):
        reads.clear()
        network.prototype(group[0] * copies)
        counts.append(len(reads))
    assert counts[1] == 2 * counts[0]


def test_the_shipped_head_outlines_drawn_creatures_from_labels_alone_in_groups_and_pairs(demo):
    whole = mask_source("coseg", group=0)
    assert evaluate_masks(demo, whole, ["puffball"], "val")["mean_iou"] > 0.7

    pairs, bare = mask_source("coseg", group=1), demo.labels_only().select(name="puffball")
    pairs.cosegmenter = whole.cosegmenter
    pairs.fit(bare, "puffball")
    photo = read_photo(bare[-1].path).pixels
    truth = demo.select(name="puffball")[-1].mask("puffball", 128, 128) == 1
    assert ((pairs.of_record(photo, bare[-1], "puffball") > 0) == truth).mean() > 0.9


def test_coseg_learns_and_its_run_gives_masks(tiny, make_task, demo, tmp_path):
    run = Run(tmp_path)
    Trainer(make_task("coseg"), tiny["coseg"], run).train()
    assert evaluate_masks(demo, mask_source("coseg", run.folder), None, "val")["mean_iou"] > 0.6


def test_it_carries_over_to_a_class_that_it_never_saw(photos):
    scores = evaluate_masks(read_dataset(photos / "coco"), mask_source("coseg", group=16), ["bear"], "val")
    assert scores["mean_iou"] > 0.7
