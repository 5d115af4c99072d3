"""Choosing among a photo's objects, with the shipped model."""

import json
from itertools import islice
from unittest.mock import Mock

import numpy as np
import pytest
import skimage.data

import objrm
from data_prep.geometry import iou
from data_prep.images import Photo, read_photo, write_photo
from data_prep.readers import read_dataset
from editcore.run import Run
from editcore.segment.split import split_instances
from editcore.training.loop import Trainer
from instamask.masks.sources import mask_source
from objrm.__main__ import main

pytestmark = pytest.mark.xdist_group("removal_run")
MAIN, OTHER, SKY = (90, 300), (560, 380), (700, 30)


@pytest.fixture(scope="module")
def photo(two_people):
    return two_people


@pytest.fixture(scope="module")
def scene(shipped, photo):
    return shipped.look(photo)


def test_each_person_is_one_object_with_a_tight_mask(scene, photo):
    people = [one for one in scene.objects if one.label == "person" and one.score > 0.7]
    assert len(people) == 2 and {scene.at(*MAIN), scene.at(*OTHER)} == set(people)
    for one in people:
        assert one.mask.shape == photo.shape[:2] and (photo[one.mask > 0] < 60).mean() > 0.7
    assert scene.at(*SKY) is None


@pytest.mark.parametrize("keep", ["main", MAIN, (0, 50, 330, 512)])
def test_a_kept_object_stays_bit_for_bit(scene, photo, keep):
    result, kept = scene.remove("people", keep=[keep]), scene.at(*MAIN)
    assert result.objects == (scene.at(*OTHER),) and result.kept[0] == kept
    assert result.image[OTHER[::-1]].min() > 80 and not result.mask[:, :400].any()
    under_a_mask = scene.remove(mask=np.pad(np.ones((100, 200)), [(250, 162), (100, 468)]), keep=[keep])
    np.testing.assert_array_equal(under_a_mask.image[kept.mask > 0], photo[kept.mask > 0])


def test_a_click_a_box_and_the_object_remove_the_same(shipped, scene, photo):
    one = scene.at(*OTHER)
    chosen, clicked, boxed = (
        scene.remove(one),
        shipped.remove(photo, at=[OTHER]),
        shipped.remove(photo, boxes=[one.box]),
    )
    np.testing.assert_array_equal(chosen.image, clicked.image)
    assert iou(boxed.object_mask > 0, one.mask > 0) > 0.85 and boxed.objects[0].label == "person"


def test_a_saved_mask_gives_the_same_edit(shipped, scene, photo):
    result = scene.remove("person")
    np.testing.assert_array_equal(shipped.remove(photo, mask=result.mask, grow=False).image, result.image)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"at": [SKY]}, "no object at 700,30"),
        ({"at": [(768, 5)]}, "outside the photo"),
        ({"classes": "person", "keep": [SKY]}, "nothing was edited"),
        ({"classes": "unicorn"}, "--at.*--like.*train"),
    ],
)
def test_a_choice_of_nothing_is_refused(shipped, photo, arguments, cause):
    with pytest.raises(objrm.UserError, match=cause):
        shipped.remove(photo, **arguments)


def test_a_preview_lists_what_would_go_and_fills_nothing(command, loaded, photo, tmp_path):
    write_photo(file := tmp_path / "two.png", Photo(photo))
    line = ["remove", file, "--classes", "people", "--keep", "main", "--preview", "--out", tmp_path / "out"]
    _, out, err = command(main, *line)
    (going,), (kept, *_) = (json.loads(out)[key] for key in ("objects", "kept"))
    assert going["label"] == "person" and going["box"][0] > 500 > kept["box"][2] and "1 previewed" in err
    red, green, _ = read_photo(tmp_path / "out/two.png").pixels[OTHER[::-1]]
    assert red > 120 > 3 * green
    assert "exists" in command(main, *line[:6], *line[7:])[2]


def test_a_name_that_a_run_lacks_goes_to_the_shipped_model(remover, scene, photo):
    result = remover.remove(photo, ["person"])
    assert remover.classes == ("longneck", "puffball") and result.found == ("person",)
    np.testing.assert_array_equal(result.object_mask, scene.remove("person").object_mask)


def test_a_few_examples_name_a_class(shipped, demo, tmp_path):
    for record in demo.select("train", "longneck")[:5]:
        write_photo(tmp_path / "tall" / record.path.name, read_photo(record.path))
    record = demo.select("val", "longneck")[0]
    result = shipped.remove(read_photo(record.path).pixels, like=tmp_path / "tall")
    assert result.found == ("tall",) and iou(result.object_mask > 0, record.mask("longneck", 128, 128) == 1) > 0.6
    assert not shipped.remove(skimage.data.coffee(), like=tmp_path / "tall").mask.any()


def test_riders_take_their_mounts_unless_told_not_to(shipped, photos):
    shown = (r for r in read_dataset(photos / "coco").select("train") if r.labels == {"person", "horse"})
    scenes = (shipped.look(read_photo(record.path).pixels) for record in islice(shown, 4))
    scene = next(scene for scene in scenes if scene.remove("person", draw=True).attached)
    whole, bare = (scene.remove("person", attached=attached) for attached in (True, False))
    assert "horse" in {one.label for one in whole.attached} and not bare.attached
    assert np.array_equal(whole.object_mask, bare.object_mask) and whole.mask.sum() > 1.1 * bare.mask.sum()


def test_a_flock_is_split_into_its_animals(photos):
    flocks = [r for r in read_dataset(photos / "coco").select("val", "zebra") if r.has_masks("zebra")]
    record, source = max(flocks, key=lambda r: len(r.objects("zebra"))), mask_source("full")
    photo = read_photo(record.path).pixels
    blob = (source.of_record(photo, record, "zebra") > 0).astype(np.uint16)
    split = source.split_ids(photo, blob, [1], recut=False)
    assert np.array_equal(split > 0, blob > 0) and 2 <= len(np.unique(split)) - 1 <= len(record.objects("zebra"))


def test_a_mask_of_one_object_is_cut_out_again_only_if_asked(shipped, scene, photo, monkeypatch):
    stage, mask = shipped.two_stages.search.stage, (scene.at(*MAIN).mask > 0).astype(np.int32)
    monkeypatch.setattr(stage, "cut_all", cut_all := Mock(wraps=stage.cut_all))
    same, recut = (split_instances(stage, photo, mask, np.int32([1]), np.bool_(one)).numpy() for one in (False, True))
    assert [len(call.args[1]) for call in cut_all.call_args_list] == [0, 1]
    assert np.array_equal(same, mask) and iou(recut == 2, mask > 0) > 0.8


def test_the_box_head_learns_boxes(tiny, make_task, tmp_path):
    trainer = Trainer(make_task("boxhead"), tiny["boxhead"], run := Run(tmp_path))
    untrained = trainer.task.evaluate().metrics["iou"]
    trainer.train()
    assert run.metrics()[-1]["held_out/iou"] > max(0.55, 2 * untrained) and run.weights_file.is_file()


def test_the_scene_after_a_removal_has_what_is_left_and_an_eraser_spares_pixels(scene, photo):
    after = scene.after(scene.remove(scene.at(*OTHER)))
    assert after.at(*MAIN) is scene.at(*MAIN) and after.at(*OTHER) is None
    assert not after.select("person").mask[:, 480:].any()
    protect = np.pad(np.ones((512, 60)), [(0, 0), (60, 648)])
    spared = scene.fill(scene.select("person", protect=protect))
    assert spared.mask[:, :60].any() and np.array_equal(spared.image[:, 60:120], photo[:, 60:120])
