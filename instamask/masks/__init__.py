"""Masks under each kind of supervision, behind one function: `mask_source`."""

from pathlib import Path

from data_prep.errors import UserError, unknown
from editcore.run import Run
from instamask.coseg.config import CosegConfig
from instamask.masks.box import BoxMasks
from instamask.masks.classic import ClassicGrabCutMasks
from instamask.masks.coseg import SHIPPED, CosegMasks
from instamask.masks.full import HumanMasks
from instamask.masks.grabcut import GrabCutMasks
from instamask.masks.source import MaskSource, NoMasks
from instamask.supervision import GROUP, SUPERVISIONS

_UNTRAINED = {"full": HumanMasks, "grabcut-classic": ClassicGrabCutMasks, "box": BoxMasks, "none": NoMasks}


def mask_source(supervision: str, mask_run: str | Path | None = None, group: int = GROUP) -> MaskSource:
    """`mask_run` is a `grabcut` or `coseg` run, for the shipped weights' place. No network is loaded until needed."""
    if supervision not in SUPERVISIONS:
        raise unknown("supervision", supervision, SUPERVISIONS)
    if mask_run and supervision in _UNTRAINED:
        raise UserError(f"--mask-run goes with the supervision grabcut or coseg, not {supervision}.")
    source: MaskSource
    if supervision == "coseg":
        source = CosegMasks(Run(mask_run).exported(CosegConfig) if mask_run else SHIPPED, group)
    else:
        source = GrabCutMasks(mask_run) if supervision == "grabcut" else _UNTRAINED[supervision]()
    source.name = supervision + (f", {Path(mask_run).name}" if mask_run else "")
    source.name += f", group {group}" if supervision == "coseg" and group != GROUP else ""
    return source
