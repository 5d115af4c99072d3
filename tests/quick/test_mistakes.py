"""A mistake is one line, comes quickly and changes nothing."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from editcore.run import Run
from instamask.config import TranslateConfig

ROOT = Path(__file__).parents[2]
TRANSLATE = ["--task", "translate", "--source", "longneck", "--target", "puffball"]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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
    (message,) = (line for line in result.stderr.splitlines() if not line.startswith("note: "))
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
    code = "import atexit, sys, train_tf; atexit.register(lambda: print(*sys.modules)); train_tf.main()"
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
    assert "demo set" in out and "loss.context = 3.0" in out and "tensorflow" not in out.split()
    assert not list(tmp_path.iterdir())


def test_output_survives_a_console_that_is_not_unicode(tmp_path):
    for name in ("猫", "犬"):
        (tmp_path / name).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / name / f"{name}.png")
    line = [sys.executable, "-m", "data_prep", "check", tmp_path, "--sheet", tmp_path / "sheet.png"]
    result = subprocess.run(line, cwd=ROOT, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert result.returncode == 0 and b"No bad files" in result.stdout
