"""Editing photos through each interface: the commands, Python, and the SavedModel."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import LARGE, SMALL, Inputs
from benchmarks.measure import Row, isolated, warm_seconds

_FOLDER, _LARGE_PHOTOS = 25, 4


def commands(inputs: Inputs) -> Iterator[Row]:
    source, target = inputs.pair
    model = ["--run", str(inputs.translator)] if inputs.run or not inputs.data else []
    importing = warm_seconds(lambda: subprocess.run([sys.executable, "-c", "import tensorflow"], check=True))
    for name, command, unaided, subject in (
        ("objrm remove", ["objrm", "remove"], ["--classes", "person"], "person"),
        ("instamask translate", ["instamask", "translate", *model, "--to", target], [], source),
    ):
        few = inputs.folder(subject, inputs.examples(subject, _FOLDER), SMALL)
        large = inputs.folder(subject, inputs.examples(subject, _LARGE_PHOTOS), LARGE)
        for masked in (False, True):
            title = f"{name} --mask" if masked else name
            (large_times, peak), (times, _) = (  # in this order, the cache is full at the start that is timed
                _run(
                    [*command, str(folder / "photos"), *(["--mask", str(folder / "masks")] if masked else unaided)],
                    inputs.work,
                )
                for folder in (large, few)
            )
            yield Row.rate(f"{title}, 640 x 480", 1 / _each(times), 5, "photos/s")
            yield Row.cost(f"{title}, 12 MP, loaded", _each(large_times), 2, "s")
            yield Row.cost(f"{title}, 12 MP, memory", peak, 1.5, "GB")
            yield Row.cost(f"{title}, cold", times[0], 1.5 * importing, "s", note="against 1.5 imports of TensorFlow")


def interfaces(inputs: Inputs) -> Iterator[Row]:
    """One photo after another, with no files."""
    source, target = inputs.pair
    for name, subject, arguments in (("remover", "person", ()), ("translator", source, (inputs.translator, target))):
        folder = inputs.folder(subject, inputs.examples(subject, _FOLDER), SMALL)
        rates = isolated(f"ours.editing.{name}", folder, inputs.work / f"{name}-model", *arguments)
        for interface, rate in zip(("Python", "SavedModel"), rates, strict=True):
            yield Row.rate(f"{name}{' with masks' * bool(arguments)}, {interface}, 640 x 480", rate, 5, "photos/s")


def _each(times: list[float]) -> float:
    """Seconds a photo, after the first."""
    return (times[-1] - times[0]) / (len(times) - 1)


def _run(arguments: list[str], work: Path) -> tuple[list[float], float]:
    """When each photo was written, from the command's start; and its peak memory in GB."""
    command, started = (
        [sys.executable, "-m", *arguments, "--out", str(work / "edited"), "--overwrite"],
        time.perf_counter(),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() - started for _ in process.stdout or ()]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return times, usage.ru_maxrss * 1024 / 1e9
