"""Training: the paper presets' steps, the default recipe's time to a good model, and feeding the step."""

import json
import subprocess
import sys
from collections.abc import Iterator
from statistics import median
from typing import Any

import eval_tf
from benchmarks.inputs import Inputs
from benchmarks.measure import NotHere, Row, empty_cache, isolated, seconds
from benchmarks.scale import coco_of_size
from data_prep.demo import write_demo

STEPS: dict[str, dict[str, Any]] = {
    "translate": {"size": 128, "batch_size": 1, "supervision": "box"},
    "remove": {"size": 128, "batch_size": 4, "critic_steps": 1, "inpainter.turn": 1, "size_filter": 1},
    "grabcut": {"sizes": 320, "batch_size": 2},
    "coseg": {"size": 256, "batch_size": 2},
}
"""The published networks and losses, on smaller batches. The remover's figure is for a step of each of its turns."""
_TURNS = 3


def paper_steps(inputs: Inputs) -> Iterator[Row]:
    """Both sides compute in the same precision, and take turns. A step's time does not depend on the pictures."""
    write_demo(data := inputs.work / "few", train=8, val=2)
    precision = isolated("ours.training.precision")
    for task, changes in STEPS.items():
        shape, turns = (changes.get("size") or changes["sizes"], changes["batch_size"]), []
        for _ in range(_TURNS):
            theirs, parameters = isolated("peers.steps.step_seconds", task, *shape, precision == "bfloat16")
            ours, our_parameters = isolated("ours.training.step_seconds", task, data, changes)
            if parameters != our_parameters:
                raise RuntimeError(f"The baseline for {task} trains {parameters} parameters, not {our_parameters}.")
            turns.append((ours, theirs))
        ratios, (ours, theirs) = [theirs / ours for ours, theirs in turns], map(median, zip(*turns, strict=True))
        spread = f"{min(ratios):.2f} to {max(ratios):.2f} in {_TURNS} turns"
        yield Row.cost(f"paper step, {task}, against PyTorch in {precision}", ours, theirs, "s", 2, spread)


def gpu_step(inputs: Inputs) -> Iterator[Row]:
    if not isolated("ours.training.has_gpu"):
        raise NotHere("a GPU")
    write_demo(data := inputs.work / "few-for-gpu", train=8, val=2)
    step, _ = isolated("ours.training.step_seconds", "translate", data, {"batch_size": 8, "supervision": "box"}, True)
    yield Row.rate("paper step, translate, on a GPU at 200 px", 8 / step, 140, "pairs/s")


def recipe(inputs: Inputs) -> Iterator[Row]:
    """The default command, from an empty cache to its export."""
    if not inputs.data or isolated("ours.training.precision") != "bfloat16":
        raise NotHere("--data, and a CPU with bfloat16")
    with empty_cache(inputs.work / "recipe-cache"):
        minutes = seconds(lambda: inputs.train("recipe", *inputs.translation)) / 60
    flags = ["--kid", "--run", str(inputs.work / "recipe"), "--json", str(result := inputs.work / "recipe.json")]
    subprocess.run([sys.executable, eval_tf.__file__, *flags], check=True, stdout=sys.stderr)
    yield Row.cost("giraffe and sheep, time", minutes, 25, "min")
    yield Row.cost("giraffe and sheep, KID x 100", 100 * json.loads(result.read_bytes())["kid"], 3, "")


def feeding(inputs: Inputs) -> Iterator[Row]:
    removal = ["--task", "remove", "--data", str(coco_of_size(inputs, 500))]
    for task, flags, steps in (("translate", inputs.translation, 5), ("remove", removal, 50)):
        share, rate = isolated("ours.training.feed", flags, steps)
        yield Row.cost(f"waiting for data, {task}", 100 * share, 5, "%")
        yield Row.rate(f"feeding, {task}", rate, 1000, "samples/s")
