"""The names of the kinds of supervision, from the dearest to the cheapest."""

from typing import Literal, get_args

Supervision = Literal["full", "grabcut", "grabcut-classic", "box", "coseg", "none"]
SUPERVISIONS: tuple[str, ...] = get_args(Supervision)

GROUP = 64
GROUP_HELP = f"photos that coseg learns a class from (default: {GROUP}); 0 is all, and 1 the paper's pairs"
