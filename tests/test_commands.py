import json
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import eval_tf
import train_tf
from data_prep.files import folder_name
from data_prep.images import read_mask, read_photo
from editcore.outputs import Outputs, edit_each, output_names
from editcore.run import Run
from instamask.__main__ import main as instamask
from instamask.config import TranslateConfig
from instamask.translator import Translator

ROOT = Path(__file__).parent.parent
TRANSLATE = ["--task", "translate", "--source", "longneck", "--target", "puffball"]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def loaded(translator, monkeypatch):
    """Commands get the shared translator, whose graph is traced already."""
    monkeypatch.setattr(Translator, "load", lambda *_, **__: translator)


@pytest.fixture
def workspace(demo, tmp_path):
    """Data with no boxes, data with no masks, data with no photos, a run of another config, and a user's folder."""
    for name, keys in (("unboxed", ["bbox", "segmentation"]), ("unmasked", ["segmentation"]), ("absent", [])):
        shutil.copytree(demo.root, tmp_path / name)
        file = tmp_path / name / "annotations" / "instances_train.json"
        document = json.loads(file.read_text())
        notes = [note | dict.fromkeys(keys) for note in document["annotations"]]
        file.write_text(json.dumps(document | {"annotations": notes}))
    (tmp_path / "absent/train/demo-train-003.png").unlink()
    with Run(tmp_path / "other").claimed(
        TranslateConfig(data=str(demo.root), source="longneck", target="puffball", seed=5), {}
    ):
        pass
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.txt").write_text("years of work")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--source", "longnek"], "Unknown class 'longnek'. Did you mean 'longneck'?"),
        (["--data", "nowhere"], "nowhere does not exist"),
        (["--data", "unboxed"], "needs boxes"),
        (["--data", "mine"], "has no boxes"),
        (["--data", "unmasked", "--supervision", "full"], "needs human masks"),
        (["--data", "absent"], "demo-train-003.png is missing"),
        (["--run", "other"], "another config (seed is 5 there, not 0)"),
        (["--run", "mine"], "neither empty nor a run folder"),
        (["--supervision", "grabkut"], "invalid choice: 'grabkut'"),
        (["--set", "sizes=64"], "Did you mean 'size'?"),
        (["--steps", "0"], "--steps must be above 0"),
    ],
)
def test_a_mistake_in_training_is_one_line_and_changes_nothing(workspace, demo, arguments, cause):
    before = snapshot(workspace)
    line = [sys.executable, ROOT / "train_tf.py", *TRANSLATE, "--data", demo.root, *arguments]
    result = subprocess.run(line, cwd=workspace, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert snapshot(workspace) == before
    assert not (workspace / "runs").exists()


@pytest.mark.parametrize(
    "line",
    [
        "train_tf --help",
        "train_tf --task translate --supervision grabkut",
        "eval_tf --table",
        "sweep_tf nothing",
        "instamask.__main__ translate --box 1,2",
        "objrm.__main__ --help",
        "data_prep.__main__ check",
    ],
)
def test_help_and_mistakes_in_flags_load_no_large_library(line):
    module, *arguments = line.split()
    code = f"import atexit, sys, {module} as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    loaded = subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True).stdout
    assert "argparse" in loaded.split() and not {"numpy", "pydantic", "tensorflow"}.intersection(loaded.split())


def test_a_dry_run_prints_the_config_without_tensorflow(tmp_path):
    code = "import sys, train_tf; train_tf.train(train_tf.parse_flags()); assert 'tensorflow' not in sys.modules"
    line = [
        sys.executable,
        "-c",
        code,
        "--task",
        "translate",
        "--dry-run",
        "--set",
        "loss.context=3",
        "--run",
        tmp_path / "run",
    ]
    out = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "demo set" in out and "loss.context = 3.0" in out
    assert not list(tmp_path.iterdir())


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
        read_mask(tmp_path / "puffball" / record.path.name), 255 * record.instances[0].outline.draw(128, 128)
    )
    assert "--overwrite" in command(instamask, *line)[2]


def test_translating_a_photo_as_a_user_does(trained, translator, demo, tmp_path):
    record = demo.select("val", "longneck")[0]
    box = record.instances[0].box
    line = ["translate", record.path, "--run", trained.folder, "--to", "puffball", "--box", ",".join(map(str, box))]
    result = subprocess.run(
        [sys.executable, "-m", "instamask", *line, "--out", tmp_path], cwd=ROOT, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr, json.loads(result.stdout)["objects"]) == (0, "", 1)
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
    assert (status, len(lines.splitlines()), len(errors.splitlines())) == (1, 2, 4)
    for name in ("demo-val-002.png", "demo-val-004.png"):
        differs = (read_photo(out / name).pixels != read_photo(photos / name).pixels).any(axis=-1)
        assert differs.any() and not differs[read_mask(saved / name) == 0].any()


def test_alpha_is_kept_but_does_not_show_the_old_shape(command, trained, loaded, demo, tmp_path):
    record = demo.select("val", "longneck")[0]
    photo, mask = read_photo(record.path).pixels, 255 * record.instances[0].outline.draw(128, 128)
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
    new = Translator.load().translate(photo, "puffball", mask=mask).mask
    np.testing.assert_array_equal(read_photo(tmp_path / "out" / "cutout.png").alpha, new)


def test_output_never_replaces_input(command, trained, demo):
    photo = demo.records[0].path
    line = ["translate", photo, "--run", trained.folder, "--to", "puffball", "--box", "1,1,50,50", "--overwrite"]
    assert "is an input" in command(instamask, *line, "--out", photo.parent)[2]


def test_export_spares_a_folder_with_other_files(command, trained, workspace):
    assert (
        "other files"
        in command(instamask, "export", "--run", trained.folder, "--out", workspace / "mine", "--overwrite")[2]
    )


def test_outputs_have_distinct_names_inside_their_folder():
    assert output_names([Path(name) for name in ("a.jpg", "a.png", "b.jpg", "x/A.jpg")]) == [
        "a.jpg",
        "a.png",
        "b",
        "A.jpg-2",
    ]
    assert [folder_name(name) for name in ("fire hydrant", "../x", "..")] == ["fire hydrant", "_._x", "_."]


def test_kid_of_the_newest_run_reports_both_directions_beside_the_yardsticks(
    command, trained, loaded, monkeypatch, tmp_path
):
    monkeypatch.chdir(trained.folder.parent.parent)
    status, out, _ = command(eval_tf.main, "--kid", "--json", tmp_path / "kid.json")
    result = json.loads((tmp_path / "kid.json").read_text())
    assert status == 0 and f"{100 * result['kid']:.2f}" in out.split("mean of both")[1]
    assert [direction["target"] for direction in result["directions"]] == ["puffball", "longneck"]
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


def test_a_mask_drawn_on_a_photo_as_it_is_stored_turns_with_it(tmp_path):
    stored, exif = np.pad(np.full((2, 3), 255, np.uint8), [(0, 2), (0, 5)]), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save(photo := tmp_path / "photo.png", exif=exif)
    shown = read_photo(photo).pixels[..., 0]
    for drawn in (stored, shown):
        Image.fromarray(drawn).save(mask := tmp_path / "mask.png")
        flags = Namespace(photos=photo, mask=mask, out=tmp_path / "out", format="png", save_masks=None, overwrite=False)
        np.testing.assert_array_equal(Outputs(flags).given_mask(photo), shown)


def test_a_photo_that_fails_in_any_way_does_not_stop_the_rest(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("huge", "fine"):
        Image.new("RGB", (4, 4)).save(name, "PNG")

    def edit(photo):
        if photo.name == "huge":
            raise MemoryError("no room\nand a long trace")
        return {}

    assert edit_each([Path("huge"), Path("fine")], edit) == 1
    assert capsys.readouterr() == ('{"photo": "fine"}\n', "error: huge: MemoryError: no room\n")
