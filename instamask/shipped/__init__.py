"""The shipped translators. Each is a run folder with only what editing needs."""

from collections.abc import Iterable
from pathlib import Path

from editbase.errors import unknown
from editcore.run import Run
from instamask.config import TranslateConfig

SHIPPED = [Run(file.parent) for file in sorted(Path(__file__).parent.glob("*/config.json"))]


def runs_by_class(runs: Iterable[Run] = ()) -> dict[str, Run]:
    """For each class that can be made, the last of `runs` that knows it, or else the shipped one."""
    return {name: run for run in (*SHIPPED, *runs) for name in run.config(TranslateConfig).classes}


def run_for(name: str, runs: Iterable[Run] = ()) -> Run:
    if name not in (known := runs_by_class(runs)):
        raise unknown("class", name, known)
    return known[name]
