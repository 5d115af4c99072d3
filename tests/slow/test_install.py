"""The wheel, in an environment of its own, away from the checkout, with freshly resolved versions."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import skimage.data
from PIL import Image

ROOT = Path(__file__).parents[2]


def test_the_wheel_checks_trains_evaluates_and_edits_quietly(demo, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TF_"))}

    def run(*line):
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    left_out = shutil.ignore_patterns(".*", "runs", "build", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, tmp_path / "source", ignore=left_out)
    uv, commands = [sys.executable, "-m", "uv"], tmp_path / "clean" / ("Scripts" if os.name == "nt" else "bin")
    run(*uv, "build", "--wheel", "--python", sys.executable, "--out-dir", ".", "source")
    shutil.rmtree(tmp_path / "source")
    run(*uv, "venv", "--python", sys.executable, "clean")
    run(*uv, "pip", "install", "--python", "clean", *tmp_path.glob("*.whl"))

    site = Path(run(commands / "python", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").stdout.strip())
    for package in ("data_prep", "editbase", "editcore", "editweb", "instamask", "objrm"):
        files = (file for file in (ROOT / package).rglob("*.*") if file.suffix != ".pyc")
        assert [file for file in files if not (site / file.relative_to(ROOT)).is_file()] == []

    assert "No bad files" in run(commands / "sceneedit-data", "check", demo.root).stdout
    assert (
        "--dry-run" not in run(commands / "sceneedit-sweep", "--help").stdout + run(commands / "instamask", "-h").stdout
    )
    small = ["--task", "grabcut", "--steps", "2", "--set", "sizes=28", "blocks=1", "width=16", "batch_size=2"]
    trained = run(commands / "sceneedit-train", "--data", demo.root, *small)
    assert (tmp_path / "runs/grabcut/report.html").exists()
    assert all("step" in line for line in trained.stderr.splitlines() if line)  # the progress bar
    assert "mean" in run(commands / "sceneedit-eval", "--mask-iou", "--supervision", "box", "--data", demo.root).stdout

    Image.fromarray(skimage.data.astronaut()[::2, ::2]).save(tmp_path / "photo.jpg")
    removed = run(commands / "objrm", "remove", "photo.jpg", "--classes", "person", "--out", "out")
    assert (json.loads(removed.stdout)["found"], removed.stderr) == (
        ["person"],
        "1 edited, 0 nothing found, 0 skipped, 0 failed.\n",
    )
    line = ["translate", "photo.jpg", "--to", "sheep", "--box", "10,8,180,256", "--out", "sheep"]
    assert json.loads(run(commands / "instamask", *line).stdout)["objects"] == 1
    assert next(tmp_path.glob("*.whl")).stat().st_size < 45e6
    shutil.rmtree(tmp_path / "clean")
