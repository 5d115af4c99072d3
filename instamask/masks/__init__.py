"""Masks under each kind of supervision. Here are their names, from the dearest to the cheapest."""

from typing import Literal, get_args

from editcore.segment.coseg import GROUP

Supervision = Literal["full", "grabcut", "grabcut-classic", "box", "coseg", "none"]
SUPERVISIONS: tuple[str, ...] = get_args(Supervision)
GROUP_HELP = f"photos that coseg learns a class from (default: {GROUP}); 0 is all, and 1 the paper's pairs"
