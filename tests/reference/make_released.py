"""Writes format-1.tar.xz: run folders of every task as a release wrote them, and what that release did with them.

    python tests/reference/make_released.py CHECKOUT    # of the release; format 1 is commit 1d58b16

The archive holds `demo/` (the data), `runs/`, `expected/` and `commands.json`. Only documented commands are run.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

TRANSLATOR = (
    "size=32 smallest_object=20 optimizer.rate=4e-3 generator.image_encoder=8,16 generator.mask_encoder=8,16 "
    "generator.image_decoder=16 generator.mask_decoder=16 discriminator.scales=1 discriminator.image_encoder=8,8 "
    "discriminator.mask_encoder=4,4 discriminator.head_width=8"
)
ON_DINO = (
    "generator.trunk_dilations=2 discriminator.dino_blocks=1 discriminator.dino_size=28 discriminator.dino_width=8"
)
PAINTER = "prior_width=2 inpainter.size=32 inpainter.width=2 inpainter.critic_width=2"
PHOTO = "demo/val/demo-val-000.png"
TRANSLATE = f"instamask translate {PHOTO} --to puffball"
REMOVE = f"objrm remove {PHOTO} --classes longneck"
MASKS = "instamask masks --data demo --split val --classes puffball --out {out} --mask-run {run} --supervision"

RUNS = {
    "translate": (
        f"--task translate --supervision full --set {TRANSLATOR} {ON_DINO} loss.partner_colour=20",
        60,
        TRANSLATE + " --run {run} --out {out}",
    ),
    "translate-paper": (
        f"--task translate --preset paper --supervision box --set {TRANSLATOR} generator.encoder_blocks=1",
        4,
        TRANSLATE + " --box 30,20,90,110 --run {run} --out {out}",
    ),
    "translate-none": (
        f"--task translate --supervision none --set {TRANSLATOR} {ON_DINO}",
        4,
        TRANSLATE + " --run {run} --out {out}",
    ),
    "remove": (
        "--task remove --set size=112 search.size=112 width=16 prior_width=2 classifier_optimizer.rate=0.02",
        200,
        REMOVE + " --run {run} --out {out}",
    ),
    "remove-paper": (
        f"--task remove --preset paper --set size=32 search.size=32 width=4 size_filter=1 {PAINTER} "
        "inpainter.turn=1 critic_steps=1",
        4,
        REMOVE + " --run {run} --out {out}",
    ),
    "judge": (
        "--task judge --set size=64 width=16",
        60,
        "eval_tf --removal --data demo --limit 2 --run runs/remove --judge {run} --json {out}/result.json",
    ),
    "grabcut": ("--task grabcut --set sizes=56 blocks=1 width=16 optimizer.rate=4e-3", 60, f"{MASKS} grabcut"),
    "coseg": (
        "--task coseg --set size=112 group_size=112 dino_block=2 width=8 optimizer.rate=0.01",
        60,
        f"{MASKS} coseg",
    ),
    "inpaint": (
        "--task inpaint --set size=32 width=8 blocks=1 critic_width=4 critic_blocks=1 adversarial_from=1",
        10,
        "eval_tf --inpaint --data demo --limit 1 --run {run} --json {out}/result.json",
    ),
}
"""Each run's flags, its steps, and a command that uses it."""
SHARED = "--data demo --set batch_size=2 precision=float32 optimizer.warmup=0 log_every=1"


def state_of(run):
    """The shape and the norm of each array of a run's latest checkpoint."""
    arrays = load_file(run / "checkpoints" / "latest.safetensors")
    return {name: [list(array.shape), float(np.linalg.norm(array))] for name, array in arrays.items()}


def make(checkout, work):
    def python(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=work, env=os.environ | {"PYTHONPATH": checkout}, check=True)

    python("-c", "import pathlib, data_prep.demo as d; d.write_demo(pathlib.Path('demo'), train=6, val=2)")
    commands = {}
    for name, (flags, steps, use) in RUNS.items():
        train, run, expected = f"train_tf {SHARED} {flags}", f"runs/{name}", work / "expected" / name
        commands[name] = {"train": train, "steps": steps, "use": use}
        python("-m", *train.split(), "--run", run, "--steps", str(steps))
        python("-m", *use.format(run=run, out=expected / "output").split())
        python("-m", *train.split(), "--run", shutil.copytree(work / run, work / "resumed"), "--steps", str(steps + 2))
        shutil.copy(work / "resumed" / "metrics.jsonl", expected)
        (expected / "state.json").write_text(json.dumps(state_of(work / "resumed")))
        shutil.rmtree(work / "resumed")
    (work / "commands.json").write_text(json.dumps(commands, indent=2) + "\n")
    for file in work.rglob("*.json"):
        file.write_text(file.read_text().replace(str(work), "/released"))


def without_bulk(member):
    """SavedModels hold DINOv2 and need nothing from this package. Reports and events are only ever written."""
    bulk = {"saved_model", "tensorboard", "report.html", "samples", ".lock"}
    if bulk.intersection(Path(member.name).parts):
        return None
    return member.replace(mtime=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(str(Path(sys.argv[1]).resolve()), work := Path(folder).resolve())
        with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz", preset=9) as archive:
            for entry in sorted(work.iterdir()):
                archive.add(entry, entry.name, filter=without_bulk)
