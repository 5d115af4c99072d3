import dataclasses

import numpy as np
import pytest

from data_prep.images import read_photo
from data_prep.readers import read_dataset
from data_prep.records import Instance
from editbase.errors import UserError
from editcore.run import Run
from editcore.segment.sources import GrabCutMasks
from editcore.training.loop import Trainer
from instamask.evaluation.mask_iou import evaluate_masks
from instamask.masks.sources import mask_source
from instamask.training.partners import assign_partners
from instamask.training.samples import Cutout
from instamask.training.training_set import TrainingSet, is_isolated


def test_boxes_are_clipped_and_the_smaller_wins():
    instances = [Instance("a", (1, 0, 2, 1)), Instance("a", (-5, -5, 3, 9)), Instance("a", (50, 0, 60, 1))]
    assert mask_source("box").instance_map(np.zeros((2, 4, 3), np.uint8), instances).tolist() == [
        [2, 1, 2, 0],
        [2, 2, 2, 0],
    ]


def test_the_shipped_grabcut_beats_the_box_and_people_agree_with_themselves(demo):
    iou = {
        name: evaluate_masks(demo, mask_source(name), None, "val")["mean_iou"]
        for name in ("none", "box", "grabcut-classic", "grabcut", "full")
    }
    assert iou["none"] == 0 and iou["box"] < 0.6 and iou["full"] == 1
    assert iou["grabcut"] > 0.8 and iou["grabcut-classic"] > 0.7


def test_classic_grabcut_gives_the_same_on_any_number_of_threads(demo, monkeypatch, tmp_path):
    def masks(workers):
        monkeypatch.setenv("SCENEEDIT_CACHE", str(tmp_path / str(workers)))
        source = mask_source("grabcut-classic")
        source.workers = workers
        return [objects for *_, objects in source.of_records(demo.select("val", "longneck"), "longneck")]

    np.testing.assert_array_equal(masks(1), masks(3))


@pytest.mark.parametrize(
    ("size", "box"), [((1, 1), (0, 0, 1, 1)), ((40, 40), (0, 0, 40, 40)), ((3, 900), (5, 0, 890, 2))]
)
def test_classic_grabcut_takes_any_box(size, box):
    photo = np.zeros((*size, 3), np.uint8)
    photo[size[0] // 4 : size[0] // 2 + 1, size[1] // 4 : size[1] // 2 + 1] = 255
    objects = mask_source("grabcut-classic").instance_map(photo, [Instance("a", box)])
    assert objects[size[0] // 3, size[1] // 3] == 1


def test_masks_are_cached_by_content(demo, monkeypatch, tmp_path):
    monkeypatch.setenv("SCENEEDIT_CACHE", str(tmp_path))
    calls = []
    monkeypatch.setattr(GrabCutMasks, "segment", lambda *arguments: calls.append(1) or np.ones(arguments[-1], bool))
    record = demo.select(name="longneck")[0]
    photo = read_photo(record.path).pixels

    def computed(photo, record):
        before = len(calls)
        assert GrabCutMasks().of_record(photo, record, "longneck").max() == 1
        return len(calls) > before

    assert computed(photo, record)
    assert not computed(photo, dataclasses.replace(record, path=tmp_path / "renamed.png"))
    assert computed(255 - photo, record)
    assert computed(photo, dataclasses.replace(record, instances=(Instance("longneck", (1, 1, 30, 30)),)))


def test_a_photo_with_an_empty_mask_is_left_out_and_counted(demo, tiny):
    records = demo.select("train", "longneck")[:3]
    records[0] = dataclasses.replace(records[0], instances=(Instance("longneck", (200, 200, 300, 300)),))
    training_set = TrainingSet(tiny["translate"], mask_source("box"), None)
    training_set.add("longneck", records, {})
    counts = {"photos left out for an empty mask": 1, "photos trained on": 2, "objects": 2}
    assert training_set.data_stats == {f"longneck: {what}": count for what, count in counts.items()}


def test_grabcut_learns_and_its_run_gives_masks(tiny, make_task, demo, tmp_path):
    run = Run(tmp_path)
    Trainer(make_task("grabcut"), tiny["grabcut"], run).train()
    assert evaluate_masks(demo, mask_source("grabcut", run.folder), None, "val")["mean_iou"] > 0.7
    assert str(demo.root.parent).encode() not in run.weights_file.read_bytes()


def test_a_mask_run_must_be_a_grabcut_run(trained):
    with pytest.raises(UserError, match="holds a translate run, not a grabcut run"):
        mask_source("grabcut", trained.folder)


def test_objects_that_are_cut_off_crowded_or_in_pieces_do_not_stand_free():
    def block(*spans):
        mask = np.zeros((40, 40), bool)
        for left, right in spans:
            mask[10:30, left:right] = True
        return mask

    assert is_isolated(block((10, 20)), block((10, 20), (30, 35)))
    assert not is_isolated(block((0, 20)), block((0, 20)))
    assert not is_isolated(block((10, 20)), block((10, 35)))
    assert not is_isolated(block((10, 15), (20, 25)), block((10, 15), (20, 25)))


def test_partners_have_like_outlines_and_are_used_equally():
    def bars(*widths):
        return [
            Cutout(np.tile((np.arange(18) < width)[None, :, None] * np.uint8(255), (18, 1, 4)), None, True)
            for width in widths
        ]

    assert assign_partners(bars(2, 5, 3, 4), bars(16, 2)).tolist() == [1, 0, 1, 0]


def test_box_masks_score_as_in_the_paper_and_grabcut_far_better(photos):
    coco = read_dataset(photos / "coco")
    assert evaluate_masks(coco, mask_source("box"), None, "val")["mean_iou"] == pytest.approx(0.587, abs=0.02)
    assert evaluate_masks(coco, mask_source("grabcut"), ["giraffe", "bear"], "val")["mean_iou"] > 0.83
