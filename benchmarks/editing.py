"""Editing photos through each interface: the commands, Python, and the SavedModel."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import LARGE, SMALL, Inputs
from benchmarks.measure import Row, isolated

_FOLDER, _LARGE_PHOTOS = 25, 4


def commands(inputs: Inputs) -> Iterator[Row]:
    source, target = inputs.pair
    removal, translation = (
        ["objrm", "remove"],
        ["instamask", "translate", "--run", str(inputs.translator), "--to", target],
    )
    for name, command, unaided, subject in (
        ("objrm remove", removal, ["--classes", "person"], "person"),
        ("instamask translate", translation, [], source),
    ):
        few = inputs.folder(subject, inputs.examples(subject, _FOLDER), SMALL)
        large = inputs.folder(subject, inputs.examples(subject, _LARGE_PHOTOS), LARGE)
        for masked in (False, True):
            title = f"{name} --mask" if masked else name
            (times, _), (large_times, peak) = (
                _run(
                    [*command, str(folder / "photos"), *(["--mask", str(folder / "masks")] if masked else unaided)],
                    inputs.work,
                )
                for folder in (few, large)
            )
            yield Row.rate(f"{title}, 640 x 480", (_FOLDER - 1) / (times[-1] - times[0]), 3, "photos/s")
            yield Row.cost(
                f"{title}, 12 MP, loaded", (large_times[-1] - large_times[0]) / (_LARGE_PHOTOS - 1), 2.5, "s"
            )
            yield Row.cost(f"{title}, 12 MP, memory", peak, 2, "GB")
            yield Row.cost(f"{title}, 12 MP, cold", large_times[0], 12, "s")


def interfaces(inputs: Inputs) -> Iterator[Row]:
    """One photo after another, with no files."""
    source, target = inputs.pair
    for name, subject, arguments in (("remover", "person", ()), ("translator", source, (inputs.translator, target))):
        folder = inputs.folder(subject, inputs.examples(subject, _FOLDER), SMALL)
        rates = isolated(f"ours.editing.{name}", folder, inputs.work / f"{name}-model", *arguments)
        for interface, rate in zip(("Python", "SavedModel"), rates, strict=True):
            yield Row.rate(f"{name}{' with masks' * bool(arguments)}, {interface}, 640 x 480", rate, 3, "photos/s")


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
