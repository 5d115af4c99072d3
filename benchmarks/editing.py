"""Editing photos through each interface: the commands, Python, and the SavedModel."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.inputs import LARGE, SMALL, Inputs
from benchmarks.measure import Row, isolated, warm_seconds
from data_prep.images import list_images, read_photo, write_photo

_FOLDER, _LARGE_PHOTOS, _MANY, _NAMED = 25, 4, 1000, 6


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


def choosing(inputs: Inputs) -> Iterator[Row]:
    """From Python."""
    people, subject = inputs.examples("person", _FOLDER), inputs.pair[0]
    folder, examples = inputs.folder("person", people, SMALL), inputs.folder("like", inputs.examples(subject, 5), SMALL)
    rates = isolated("ours.editing.ways_to_choose", folder, examples / "photos")
    for way, rate in zip(("a click", "examples"), rates, strict=True):
        yield Row.rate(f"remove by {way}, 640 x 480", rate, 5, "photos/s")
    spent, count = isolated("ours.editing.crowd", inputs.crowd(5, 10))
    yield Row.cost("remove a crowd of 50, 12 MP", spent, 2, "s", note=f"{count} people found")


def files(inputs: Inputs) -> Iterator[Row]:
    """With masks, so that reading and writing weigh most."""
    small = inputs.folder("person", inputs.examples("person", _FOLDER), SMALL)
    many = inputs.work / "many"
    for part in ("photos", "masks"):
        (many / part).mkdir(parents=True)
        for number, file in zip(range(_MANY), cycle(list_images(small / part)), strict=False):
            (many / part / f"{number}{file.suffix}").hardlink_to(file)
    times, peak = _run(["objrm", "remove", str(many / "photos"), "--mask", str(many / "masks")], inputs.work)
    yield Row.rate("objrm remove --mask, a folder of 1,000", 1 / _each(times), 5, "photos/s", f"{peak:.2f} GB")

    large = inputs.folder("person", inputs.examples("person", _LARGE_PHOTOS), LARGE)
    for file in list_images(large / "photos"):
        write_photo(large / "heic" / f"{file.stem}.heic", read_photo(file))
    times, _ = _run(["objrm", "remove", str(large / "heic"), "--mask", str(large / "masks")], inputs.work)
    yield Row.cost("objrm remove --mask, 12 MP HEIC, loaded", _each(times), 2, "s")


def names(inputs: Inputs) -> Iterator[Row]:
    photos = list_images(inputs.folder("person", inputs.examples("person", _FOLDER), SMALL) / "photos")[:_NAMED]
    theirs, ours = (isolated(call, photos, "person") for call in ("peers.named.masks", "ours.objects.named_masks"))
    yield Row.cost("class name to masks, against DETR with SAM", ours, theirs, "s", 20)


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
