"""Masks under each kind of supervision, behind one function: `mask_source`."""

from pathlib import Path
from typing import Literal, get_args

from data_prep.errors import UserError, unknown
from instamask.masks.box import BoxMasks
from instamask.masks.full import HumanMasks
from instamask.masks.grabcut import GrabCutMasks
from instamask.masks.source import MaskSource

Supervision = Literal["full", "grabcut", "box"]
SUPERVISIONS: tuple[str, ...] = get_args(Supervision)


def mask_source(supervision: str, mask_run: str | Path | None = None) -> MaskSource:
    """`mask_run` is a `--task grabcut` run to use instead of the shipped weights. No network is loaded until needed."""
    if supervision not in SUPERVISIONS:
        raise unknown("supervision", supervision, SUPERVISIONS)
    if supervision == "grabcut":
        return GrabCutMasks(mask_run)
    if mask_run:
        raise UserError(f"--mask-run goes with the supervision grabcut, not {supervision}.")
    return HumanMasks() if supervision == "full" else BoxMasks()
