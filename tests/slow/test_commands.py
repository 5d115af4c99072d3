import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eval_tf
import train_tf
from data_prep.images import read_photo
from data_prep.masks import read_mask
from editcore.run import Run
from instamask.__main__ import main as instamask
from instamask.inference.translator import Translator

ROOT = Path(__file__).parents[2]
ONE_EDITED = "1 edited, 0 nothing found, 0 skipped, 0 failed.\n"


def test_the_same_training_command_continues_its_run(command, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = ["--task", "grabcut", "--data", demo.root, "--set", "sizes=28", "blocks=1", "width=16", "batch_size=2"]
    assert command(train_tf.main, *line, "--steps", 2)[0] == 0
    assert "from step 2" in command(train_tf.main, *line, "--steps", 3)[1]
    assert Run("runs/grabcut").metrics()[-1]["step"] == 3


def test_masks_are_written_by_class_and_never_over_others(command, demo, tmp_path):
    line = [
        "masks",
        "--data",
        demo.root,
        "--supervision",
        "full",
        "--classes",
        "puffball",
        "--split",
        "val",
        "--out",
        tmp_path,
    ]
    assert json.loads(command(instamask, *line)[1]) == {"class": "puffball", "written": 3, "empty": 0, "unannotated": 0}
    record = demo.select("val", "puffball")[0]
    np.testing.assert_array_equal(
        read_mask(tmp_path / "puffball" / record.path.name), 255 * record.instances[0].segmentation.draw(128, 128)
    )
    assert "--overwrite" in command(instamask, *line)[2]


def test_translating_a_photo_as_a_user_does(trained, translator, demo, tmp_path):
    record = demo.select("val", "longneck")[0]
    box = record.instances[0].box
    line = ["translate", record.path, "--run", trained.folder, "--to", "puffball", "--box", ",".join(map(str, box))]
    result = subprocess.run(
        [sys.executable, "-m", "instamask", *line, "--out", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr, json.loads(result.stdout)["objects"]) == (0, ONE_EDITED, 1)
    expected = translator.translate(read_photo(record.path).pixels, "puffball", boxes=[box]).image
    np.testing.assert_allclose(read_photo(tmp_path / record.path.name).pixels, expected, atol=1)


def test_a_folder_goes_on_past_bad_photos_and_saves_what_changed(command, trained, loaded, demo, tmp_path):
    photos, out, saved = tmp_path / "photos", tmp_path / "out", tmp_path / "saved"
    shutil.copytree(demo.root / "val", photos)
    (photos / "demo-val-000.png").write_bytes(b"not a photo")
    command(
        instamask, "masks", "--data", demo.root, "--supervision", "full", "--classes", "longneck", "--out", tmp_path
    )
    where = ["--mask", tmp_path / "longneck", "--out", out, "--save-masks", saved]
    status, lines, errors = command(instamask, "translate", photos, "--run", trained.folder, "--to", "puffball", *where)
    assert (status, len(lines.splitlines()), len(errors.splitlines())) == (1, 2, 5)
    for name in ("demo-val-002.png", "demo-val-004.png"):
        differs = (read_photo(out / name).pixels != read_photo(photos / name).pixels).any(axis=-1)
        assert differs.any() and not differs[read_mask(saved / name) == 0].any()


def test_alpha_is_kept_but_does_not_show_the_old_shape(command, trained, translator, loaded, demo, tmp_path):
    record = demo.select("val", "longneck")[0]
    photo, mask = read_photo(record.path).pixels, 255 * record.instances[0].segmentation.draw(128, 128)
    Image.fromarray(np.dstack([photo, mask])).save(cutout := tmp_path / "cutout.png")
    command(
        instamask,
        "translate",
        cutout,
        "--run",
        trained.folder,
        "--to",
        "puffball",
        "--mask",
        cutout,
        "--out",
        tmp_path / "out",
    )
    new = translator.translate(read_photo(cutout).concealed().pixels, "puffball", mask=mask).mask
    np.testing.assert_array_equal(read_photo(tmp_path / "out" / "cutout.png").alpha, new)


def test_output_never_replaces_input(command, trained, demo):
    photo = demo.records[0].path
    line = ["translate", photo, "--run", trained.folder, "--to", "puffball", "--box", "1,1,50,50", "--overwrite"]
    assert "is an input" in command(instamask, *line, "--out", photo.parent)[2]


def test_export_spares_a_folder_with_other_files(command, trained, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    assert "other files" in command(instamask, "export", "--run", trained.folder, "--out", tmp_path, "--overwrite")[2]


def test_kid_of_the_newest_run_reports_both_directions_beside_the_yardsticks(
    command, trained, loaded, monkeypatch, tmp_path
):
    monkeypatch.chdir(trained.folder.parent.parent)
    monkeypatch.setattr("objrm.evaluation.commands.load_judge", lambda *_: lambda photo, name: name == "puffball")
    status, out, _ = command(eval_tf.main, "--kid", "--judge", "biased", "--json", tmp_path / "kid.json")
    result = json.loads((tmp_path / "kid.json").read_text())
    assert status == 0 and f"{100 * result['kid']:.2f}" in out.split("mean of both")[1]
    assert [direction["target"] for direction in result["directions"]] == ["puffball", "longneck"]
    rows = ("translated", "untranslated", "real")
    assert [one["judged"] for one in result["directions"]] == [dict.fromkeys(rows, 1), dict.fromkeys(rows, 0)]
    for direction in result["directions"]:
        assert direction["background_psnr"] > 25 and 0 < direction["mask_iou"] < 0.8
        for view in ("crops", "photos"):
            assert direction[view]["real"]["kid"] < direction[view]["untranslated"]["kid"]
            assert direction[view]["translated"]["fake_count"] == 3
    assert len(list(trained.evaluation.glob("*.png"))) == 2


def test_kid_of_two_folders_is_not_times_a_hundred(command, demo, tmp_path):
    out = command(
        eval_tf.main, "--kid", "--real", demo.root / "val", "--fake", demo.root / "val", "--json", tmp_path / "kid.json"
    )[1]
    result = json.loads((tmp_path / "kid.json").read_text())
    assert f"KID × 100: {100 * result['kid']:.2f}" in out
    assert result["fid"] == pytest.approx(0, abs=1e-3)


def test_translation_runs_give_tables_a_plot_and_a_sheet(command, trained, loaded, tmp_path, monkeypatch):
    assert command(eval_tf.main, "--kid", "--run", trained.folder, "--json", tmp_path / "kid.json")[0] == 0
    kid = json.loads((tmp_path / "kid.json").read_text())["directions"][0]["crops"]["translated"]["kid"]
    boxed = shutil.copytree(trained.folder, tmp_path / "boxed", ignore=shutil.ignore_patterns("saved_model"))
    (boxed / "config.json").write_text(trained.config_file.read_text().replace('"full"', '"box"'))

    monkeypatch.setattr(Translator, "load", lambda *_, **__: pytest.fail("it was measured already"))
    line = ["--table", trained.folder, boxed, "--out", (out := tmp_path / "tables")]
    status, printed, _ = command(eval_tf.main, *line)
    assert status == 0 and (out / "kid.md").read_text() in printed and f"| {100 * kid:.2f} " in printed
    kids, ious = (list(csv.DictReader((out / f"{name}.csv").read_text().splitlines())) for name in ("kid", "mask-iou"))
    forward = [row for row in kids if row["target"] == "puffball"]
    assert [(row["row"], float(row["kid"])) for row in forward] == [("full", kid), ("box", kid)]
    assert float(forward[0]["source_mask_iou"]) == 1 > float(forward[1]["source_mask_iou"])
    assert len(ious) == 4 and read_photo(out / "iou-kid.png").pixels.std() > 0

    sheet, record = read_photo(out / "longneck-to-puffball.png").pixels, trained.evaluation / "val-to-puffball.png"
    assert sheet.shape[:2] == (3 * 130 - 2, 3 * 130 - 2)
    np.testing.assert_array_equal(sheet[:258, 130:], read_photo(record).pixels[:, 130:])
    assert "--overwrite" in command(eval_tf.main, *line)[2]

    seeds = [shutil.copytree(boxed, tmp_path / "row" / f"seed-{seed}") for seed in (0, 1)]
    for folder, value in zip(seeds, (0.01, 0.03), strict=True):
        result = json.loads((file := folder / "evaluation/val-kid.json").read_text())
        result["directions"][0]["crops"]["translated"]["kid"] = value
        file.write_text(json.dumps(result))
    printed = command(eval_tf.main, "--table", trained.folder, *seeds, "--out", out, "--overwrite")[1]
    assert "2.00 ± 1.41" in printed and (out / "kid.md").read_text().count("| box ") == 1
    assert read_photo(out / "longneck-to-puffball.png").pixels.shape == sheet.shape
