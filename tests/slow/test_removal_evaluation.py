import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from safetensors.numpy import save_file

import eval_tf
from data_prep.readers import read_dataset
from data_prep.records import VOID
from editcore.metrics.classification import label_scores
from editcore.metrics.fidelity import Perceptual
from editcore.run import Run
from editcore.training.loop import Trainer
from objrm.evaluation.protocol import OutsideMasks, listed_photos
from objrm.evaluation.summary import Trial, overlap, summarise


@pytest.fixture(scope="module")
def judge(tiny, make_task, tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("judge"))
    Trainer(make_task("judge"), tiny["judge"], run).train()
    return run


@pytest.fixture
def measure(command, demo, judge, removal_run, loaded, tmp_path):
    def run(*arguments):
        flags = (
            "--run",
            removal_run.folder,
            "--data",
            demo.root,
            "--judge",
            judge.folder,
            "--json",
            tmp_path / "r.json",
        )
        status, _, err = command(eval_tf.main, "--removal", *flags, *arguments)
        return err if status else json.loads((tmp_path / "r.json").read_text())

    return run


def test_figures_are_pooled_over_trials_and_empty_edits_are_left_out_of_fidelity():
    result = summarise(
        [
            Trial(
                "cat", True, True, others=2, lost=1, area=0.2, changed_area=0.3, overlap=(3, 4), fidelity={"psnr": 20}
            ),
            Trial(
                "cat", True, False, others=1, lost=0, area=0.1, changed_area=0.3, overlap=(1, 4), fidelity={"psnr": 30}
            ),
            Trial("dog", False, True, others=2, lost=0, area=0, changed_area=0, overlap=(0, 2), fidelity={}),
        ]
    )
    expected = {"success": 2 / 3, "success_among_detected": 0.5, "floor": 1 / 3, "class_mean_success": 0.75}
    expected |= {"false_removal": 0.2, "psnr": 25, "empty": 1, "miou": (0.5 + 0) / 2, "masked_area": 0.1}
    assert {key: result[key] for key in expected} == approx(expected)
    assert result["classes"]["dog"]["success_among_detected"] is None


def test_overlap_is_counted_on_32_cells_a_side_and_not_on_void():
    mask, truth = np.zeros((2, 64, 96), np.uint8)
    mask[:32], truth[16:48], truth[:8] = 255, 1, VOID
    assert overlap(mask, truth) == (8 * 32, 20 * 32)


def test_label_scores_by_hand():
    logits, labels = np.array([[3, -1], [2, -2], [1, 1], [-1, -3]]), np.array([[1, 1], [0, 0], [1, 0], [0, 0]])
    expected = {"recall": 2 / 3, "precision": 0.5, "f1": 4 / 7, "class_f1": (0.8 + 0) / 2, "map": (5 / 6 + 1 / 2) / 2}
    assert label_scores(logits, labels) == approx(expected)


def test_the_distance_agrees_with_the_lpips_package_and_takes_its_name_only_with_weights(tmp_path):
    reference, rng = (
        json.loads((Path(__file__).parents[1] / "reference/backbones.json").read_text()),
        np.random.default_rng(0),
    )
    first, second = rng.integers(0, 256, (2, 64, 64, 3)).astype(np.uint8)
    widths = (64, 128, 256, 512, 512)
    save_file({f"lin{n}.model.1.weight": rng.random((1, c, 1, 1)) for n, c in enumerate(widths)}, tmp_path / "weights")
    for name, calibration in (("perceptual", None), ("lpips", tmp_path / "weights")):
        distance = Perceptual(64, calibration)
        assert distance.name == name and distance.to(first)(second) == approx(reference[name], rel=1e-3)


def test_removal_fools_a_judge_that_sees_the_objects(measure, tmp_path):
    result = measure("--sheet", tmp_path / "sheet.png")
    assert (result["photos"], result["trials"], result["judge"]["recall"], result["floor"]) == (6, 6, 1, 0)
    assert result["success"] > 0 and result["miou"] > 0.3 and result["untouched"]["absent_class"] == 1
    assert "exists" in measure("--sheet", tmp_path / "sheet.png")


def test_masks_are_measured_without_a_judge_and_a_table_shows_only_what_was_asked(
    command, demo, removal_run, loaded, tmp_path
):
    line = ["--data", demo.root, "--limit", 2, "--json", tmp_path / "r.json"]
    assert "95 % covered" in command(eval_tf.main, "--removal", "--run", removal_run.folder, *line)[1]
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["success"] is None and result["objects"]["all"] == {"count": 2, "covered": 1, "found_singly": 1}
    assert result["miou"] > result["miou_without_objects"] > 0.3
    table = ["--table", removal_run.folder, "--out", tmp_path / "tables", "--overwrite"]
    assert f"{result['miou']:.3f}" in command(eval_tf.main, *table, *line)[1]
    for other in (["--limit", 3], ["--classes", "longneck"], ["--split", "train"]):
        assert "has not been measured" in command(eval_tf.main, *table, *line, *other)[2]


def test_a_results_file_of_the_human_masks_scores_as_they_do(measure, demo, tmp_path):
    notes = json.loads((demo.root / "annotations/instances_val.json").read_text())["annotations"]
    results = [
        {key: note[key] for key in ("image_id", "category_id", "segmentation")} | {"score": 0.9} for note in notes
    ]
    results += [
        {"image_id": n["image_id"], "category_id": n["category_id"], "bbox": n["bbox"], "score": 0.2} for n in notes
    ]
    (file := tmp_path / "results.json").write_text(json.dumps(results))
    human, detected, boxed = (
        measure("--limit", 2, "--masks", *masks) for masks in (["human"], [file], [file, "--least-score", 0.1])
    )
    assert human["miou"] == 1 and human["changed_area"] == human["masked_area"]
    assert detected == human | {"masks": str(file)} and boxed["miou"] < 0.8
    assert "no result of score 0.95" in measure("--masks", file, "--least-score", 0.95)


def test_dilation_is_scaled_from_128_px(demo):
    class Dot:
        def mask(self, name, height, width):
            return np.pad([[1]], [(height // 2, height // 2 - 1), (width // 2, width // 2 - 1)])

    masks = OutsideMasks("dot", {"photo": Dot()}, dilate=7)
    assert [masks("photo", "", side, 2 * side)[1].sum() for side in (128, 256)] == [7**2, 13**2]


def test_the_shipped_in_painter_beats_opencv(command, photos, tmp_path):
    command(eval_tf.main, "--inpaint", "--data", photos / "coco", "--limit", 4, "--json", tmp_path / "fills.json")
    assert json.loads((tmp_path / "fills.json").read_text())["below_opencv"] > 0.15


def test_the_real_data_lists_353_photos_and_the_size_filter_nearly_agrees(photos, tmp_path):
    (tmp_path / "annotations").symlink_to(photos / "coco/annotations")
    (tmp_path / "val").symlink_to(photos / "coco/val")
    listed, filtered = (
        {record.path.name for record in listed_photos(read_dataset(root), "val")}
        for root in (photos / "coco", tmp_path)
    )
    assert len(listed) == 353 and len(listed & filtered) >= 350 and len(filtered) <= 356
