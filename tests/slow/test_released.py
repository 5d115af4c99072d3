"""Run folders that a release wrote still open, edit, resume and export. `reference/make_released.py` packed them."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from instamask.masks.sources import CosegMasks
from train_tf import TASKS

ARCHIVE = Path(__file__).parents[1] / "reference" / "format-1.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    COMMANDS = json.load(archive.extractfile("commands.json"))


def numbers_in(value, path=""):
    if isinstance(value, dict):
        return {key: leaf for name, inner in value.items() for key, leaf in numbers_in(inner, f"{path}.{name}").items()}
    return {path: value} if isinstance(value, int | float) and "seconds" not in path else {}


def test_every_task_of_the_release_has_a_run():
    assert {entry["train"].split("--task ")[1].split()[0] for entry in COMMANDS.values()} == set(TASKS) - {
        "boxhead",
        "upscale",
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_computes_what_it_did(released, name, monkeypatch):
    """The stored networks must. What surrounds them is free to improve: the outlines, the fill and the light."""
    monkeypatch.setattr(CosegMasks, "finds_objects", False)
    monkeypatch.setattr("instamask.inference.editor.harmonized", lambda colours, *_: colours)
    monkeypatch.setattr("instamask.inference.editor.shadow", lambda mask, *_: 0 * mask)
    released(COMMANDS[name]["use"].format(run=f"runs/{name}", out="output"))
    expected, photo = Path("expected", name, "output"), np.asarray(Image.open("demo/val/demo-val-000.png"), int)
    files = sorted(expected.rglob("*.*"))
    assert files
    for then, now in ((file, "output" / file.relative_to(expected)) for file in files):
        if then.suffix == ".json":
            before, after = (json.loads(file.read_text()) for file in (then, now))
            before, after = (numbers_in(result.get("judge") or result["methods"]) for result in (before, after))
            assert {key: after[key] for key in before} == pytest.approx(before, rel=0.05)
            continue
        before, after = (np.asarray(Image.open(file), int) for file in (then, now))
        scale = np.abs(before - (photo if before.ndim == 3 else 0)).mean()
        assert np.abs(after - before).mean() < {"remove": 0.6, "translate": 0.15}.get(name, 0.1) * scale


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_resumes_as_it_would_have_and_exports(released, name, monkeypatch, export_only):
    export_only("serving_default", checked=True)
    run, expected, steps = Path("runs", name), Path("expected", name), COMMANDS[name]["steps"]
    tolerance = 0.1 if name == "translate" else 0.01  # its backgrounds are filled anew
    # The release did not paste partners, and its losses are what shows that all the state has been read.
    monkeypatch.setattr("instamask.training.step.TranslationStep._real", lambda _, partner, __: partner.image)
    exported = "saved_model/1/saved_model.pb" if name.startswith(("translate", "remove")) else "weights.safetensors"
    if name in ("translate", "remove"):  # test_options.py exports these two, which takes a minute each
        monkeypatch.setattr(f"{TASKS[name][1]}.export_saved_model", lambda *_: None)
        exported = "report.html"
    (run / "weights.safetensors").unlink(missing_ok=True)
    assert f"from step {steps}." in released(f"{COMMANDS[name]['train']} --run {run} --steps {steps + 2}")
    assert (run / exported).is_file()

    before, after = (
        [numbers_in(json.loads(line)) for line in (folder / "metrics.jsonl").read_text().splitlines()[-3:-1]]
        for folder in (expected, run)
    )
    assert after == [pytest.approx(row, rel=tolerance, abs=1e-4) for row in before]

    then, now = json.loads((expected / "state.json").read_text()), load_file(run / "checkpoints/latest.safetensors")
    assert {key: list(array.shape) for key, array in now.items()} == {key: shape for key, (shape, _) in then.items()}
    for optimizer in {key.partition(".")[0] for key in then if "_optimizer." in key}:  # its slots are stored by index
        slots = [key for key in then if key.startswith(f"{optimizer}.") and now[key].ndim]
        norms = np.array([(then[key][1], np.linalg.norm(now[key])) for key in slots])
        assert np.abs(np.diff(norms)).sum() < tolerance * norms[:, 0].sum(), optimizer
